from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.domain.times import ALWAYS, DAY, NEVER, Times, Unit, to_moment

ranges = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=5)


def members(times):
    return {moment for moment in range(-1, 32) if moment in times}


@settings(derandomize=True, database=None, deadline=None)
@given(ranges, ranges)
def test_times_behave_as_sets_of_moments(left, right):
    a, b = Times.of(left), Times.of(right)
    assert members(a) == {moment for start, end in left for moment in range(start, end)}
    assert members(a | b) == members(a) | members(b)
    assert members(a & b) == members(a) & members(b)
    assert members(a - b) == members(a) - members(b)
    assert (a | ~a, a & ~a) == (ALWAYS, NEVER)


@pytest.mark.parametrize(
    ("unit", "count"), [(Unit.HOUR, 32 * 24 + 1), (Unit.DAY, 33), (Unit.MONTH, 3), (Unit.YEAR, 2)]
)
def test_a_range_counts_every_interval_that_it_touches(unit, count):
    start = to_moment(datetime(2023, 12, 31, 5, 30))
    times = Times.between(start, start + 32 * DAY)
    assert times.count(unit) == len(list(times.intervals(unit))) == count


@pytest.mark.parametrize("unit", Unit)
def test_all_of_time_is_aligned_to_every_unit(unit):
    assert ALWAYS.aligned(unit) == ALWAYS
