import random

import pytest

from planner.html_report.layout import layout


@pytest.mark.parametrize("seed", range(40))
def test_each_edge_runs_forward_through_every_layer_and_no_slot_is_shared(seed):
    draw = random.Random(seed)
    size = draw.randint(2, 60)
    edges = {tuple(sorted(draw.sample(range(size), 2))) for _ in range(draw.randint(0, 2 * size))}
    found = layout(size, edges)
    assert [(route.parent, route.child) for route in found.routes] == sorted(edges)
    for parent, child, stops in found.routes:
        assert found.slots[parent].layer < found.slots[child].layer
        assert [stop.layer for stop in stops] == list(
            range(found.slots[parent].layer + 1, found.slots[child].layer)
        )
    slots = [*found.slots, *(stop for route in found.routes for stop in route.stops)]
    assert len(set(slots)) == len(slots)
    assert layout(size, edges) == found


def test_a_model_that_reads_itself_or_a_later_one_gets_no_route():
    assert [route[:2] for route in layout(2, [(0, 0), (0, 1), (1, 0)]).routes] == [(0, 1)]
