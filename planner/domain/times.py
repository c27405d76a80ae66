"""Sets of moments, and the interval units that SQLMesh counts them in."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum
from functools import cached_property
from operator import itemgetter
from typing import Final

MINUTE: Final = 60_000
HOUR: Final = 60 * MINUTE
DAY: Final = 24 * HOUR

# The ends of time, in milliseconds since 1970: the years 1 and 9999. Shifts leave them where they are.
MIN_TIME: Final = -62_135_596_800_000
MAX_TIME: Final = 253_370_764_800_000

_START: Final = itemgetter(0)
_END: Final = itemgetter(1)
_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH: Final = datetime(1970, 1, 1)
_MILLISECOND: Final = timedelta(milliseconds=1)


def to_moment(when: datetime) -> int:
    """Milliseconds since 1970. A time with no zone is UTC, as it is to SQLMesh."""
    return (when - (_EPOCH if when.tzinfo else _NAIVE_EPOCH)) // _MILLISECOND


def to_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=moment)


def stamp(moment: int) -> str:
    """A time as the documents hold it: ISO 8601 in UTC, to the second."""
    return f"{to_datetime(moment):%Y-%m-%dT%H:%M:%SZ}"


class Unit(Enum):
    """The length of one interval. The values are SQLMesh's."""

    FIVE_MINUTE = "five_minute"
    QUARTER_HOUR = "quarter_hour"
    HALF_HOUR = "half_hour"
    HOUR = "hour"
    DAY = "day"
    MONTH = "month"
    YEAR = "year"

    @cached_property
    def length(self) -> int | None:
        """In milliseconds, or None where the calendar decides."""
        return _LENGTHS.get(self)

    def floor(self, moment: int) -> int:
        if self.length:
            return moment - moment % self.length
        when = to_datetime(moment)
        return to_moment(datetime(when.year, when.month if self is Unit.MONTH else 1, 1))

    def ceil(self, moment: int) -> int:
        floor = self.floor(moment)
        return floor if floor == moment else self.after(floor)

    def after(self, moment: int) -> int:
        """The start of the interval that follows the one holding `moment`."""
        longest = self.length or (31 if self is Unit.MONTH else 366) * DAY
        return self.floor(min(self.floor(moment) + longest, MAX_TIME))


_LENGTHS: Final = {
    Unit.FIVE_MINUTE: 5 * MINUTE,
    Unit.QUARTER_HOUR: 15 * MINUTE,
    Unit.HALF_HOUR: 30 * MINUTE,
    Unit.HOUR: HOUR,
    Unit.DAY: DAY,
}


@dataclass(frozen=True, slots=True)
class Times:
    """A set of moments, as sorted half-open ranges that do not touch. Build one with `of`."""

    ranges: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, ranges: Iterable[tuple[int, int]]) -> Times:
        merged: list[tuple[int, int]] = []
        for start, end in sorted((max(start, MIN_TIME), min(end, MAX_TIME)) for start, end in ranges):
            if start >= end:
                continue
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return cls(tuple(merged))

    @classmethod
    def between(cls, start: int, end: int) -> Times:
        start, end = max(start, MIN_TIME), min(end, MAX_TIME)
        return cls(((start, end),) if start < end else ())

    @classmethod
    def union(cls, parts: Iterable[Times]) -> Times:
        filled = [part for part in parts if part.ranges]
        return filled[0] if len(filled) == 1 else cls.of(pair for part in filled for pair in part.ranges)

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return iter(self.ranges)

    def __contains__(self, moment: int) -> bool:
        return any(start <= moment < end for start, end in self.ranges)

    def __or__(self, other: Times) -> Times:
        return Times.of(self.ranges + other.ranges)

    def __invert__(self) -> Times:
        edges = [MIN_TIME, *(edge for pair in self.ranges for edge in pair), MAX_TIME]
        return Times.of(zip(edges[::2], edges[1::2], strict=True))

    def __and__(self, other: Times) -> Times:
        if len(self.ranges) != 1:
            return other & self if len(other.ranges) == 1 else ~(~self | ~other)
        # The usual case, met once for each interval of a table.
        ((low, high),) = self.ranges
        if len(other.ranges) == 1 and other.ranges[0][0] <= low and high <= other.ranges[0][1]:
            return self
        first, last = bisect_right(other.ranges, low, key=_END), bisect_left(other.ranges, high, key=_START)
        return Times(tuple((max(a, low), min(b, high)) for a, b in other.ranges[first:last]))

    def __sub__(self, other: Times) -> Times:
        return ~(~self | other)

    @property
    def start(self) -> int:
        return self.ranges[0][0] if self.ranges else MAX_TIME

    @property
    def end(self) -> int:
        return self.ranges[-1][1] if self.ranges else MIN_TIME

    def onward(self) -> Times:
        """Everything from the first of these moments on."""
        return Times.between(self.start, MAX_TIME)

    def aligned(self, unit: Unit) -> Times:
        """Every whole interval that holds one of these moments."""
        if len(self.ranges) == 1 and (length := unit.length):
            # The usual case, met several times for each interval of a table.
            ((start, end),) = self.ranges
            if start % length == 0 == end % length:
                return self
            return Times.between(start - start % length, end + -end % length)
        return Times.of((unit.floor(start), unit.ceil(end)) for start, end in self.ranges)

    def intervals(self, unit: Unit) -> Iterator[tuple[int, int]]:
        for start, end in self.aligned(unit):
            while start < end:
                yield start, (start := unit.after(start))

    def count(self, unit: Unit) -> int:
        if unit.length:
            return sum((end - start) // unit.length for start, end in self.aligned(unit))
        return sum(1 for _ in self.intervals(unit))


NEVER: Final = Times()
ALWAYS: Final = Times(((MIN_TIME, MAX_TIME),))
