import pytest

from planner.html_report.timeline import timeline
from tests.output import samples


def entry(name="m", **fields):
    return samples.entry(name, **{"stock_interval_count": 0} | fields)


@pytest.mark.parametrize(
    ("fields", "bars", "ends"),
    [
        (
            {"carried": [("2024-01-01", "2024-01-08")], "carried_count": 8, "intervals": [("2024-01-09", "2024-01-10")], "interval_count": 2},
            [("copied", 0, 80), ("recomputed", 80, 20)],
            ["2024-01-01", "2024-01-10"],
        ),
        (
            {"unit": "hour", "reused": [("2024-01-01T00:00:00", "2024-01-01T02:59:59")], "reused_count": 3, "intervals": [("2024-01-01T03:00:00", "2024-01-01T03:59:59")], "interval_count": 1},
            [("reused", 0, 75), ("recomputed", 75, 25)],
            ["2024-01-01 00:00", "2024-01-01 03:59"],
        ),
        (
            {"reused": [("2014-01-01", "2023-12-30")], "reused_count": 3651, "intervals": [("2023-12-31", "2023-12-31")], "interval_count": 1},
            [("reused", 0, 99.97), ("recomputed", 99.6, 0.4)],
            ["2014-01-01", "2023-12-31"],
        ),
        ({"unit": "run", "interval_count": 1}, [("recomputed", 0, 100)], []),
    ],
)  # fmt: skip
def test_bars_lie_on_the_axis_and_none_is_too_thin_to_see(fields, bars, ends):
    found = timeline([entry(**fields)])
    assert found.lanes[0].bars == bars
    assert [tick.label for tick in found.ticks[:1] + found.ticks[-1:]] == ends


def test_the_most_work_comes_first_and_a_model_without_a_table_has_no_lane():
    entries = [entry("view"), entry("patched", **samples.PATCH), entry("rebuilt", **samples.REBUILD)]
    assert [lane.entry.name for lane in timeline(entries).lanes] == ["rebuilt", "patched"]
