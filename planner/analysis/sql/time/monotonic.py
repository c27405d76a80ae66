"""Represents functions of time that never decrease as chains of steps. Moments are in microseconds."""

from __future__ import annotations

from datetime import date
from enum import Enum
from typing import Final, NamedTuple

from planner.domain import times
from planner.domain.times import Times, Unit

SECOND: Final = 1_000_000
DAY: Final = 86_400 * SECOND
WEEK: Final = 7 * DAY

_EPOCH: Final = date(1970, 1, 1).toordinal()
_A_MONDAY: Final = 4 * DAY
_FIRST: Final = times.MIN_TIME * 1000
_LAST: Final = times.MAX_TIME * 1000 - 1


class Grain(NamedTuple):
    """A fixed length, or a number of calendar months."""

    length: int = 0
    months: int = 0

    @classmethod
    def of(cls, unit: Unit) -> Grain:
        return cls(unit.length * 1000) if unit.length else cls(months=1 if unit is Unit.MONTH else 12)

    def start(self, moment: int, ahead: int = 0) -> int:
        """Where the period that holds `moment` begins, or the one that is `ahead` periods later."""
        if self.length:
            return moment - (moment - _A_MONDAY) % self.length + ahead * self.length
        day = date.fromordinal(_EPOCH + min(max(moment, _FIRST), _LAST) // DAY)
        year, month = divmod(((day.year * 12 + day.month - 1) // self.months + ahead) * self.months, 12)
        return (date(year, month + 1, 1).toordinal() - _EPOCH) * DAY


class Move(Enum):
    SHIFT = "shift"
    FLOOR = "floor"  # to the first moment of a period
    LAST = "last"  # to its last moment


Chain = tuple[tuple[Move, Grain], ...]

DAILY: Final = Grain(DAY)


def shift(length: int) -> Chain:
    return ((Move.SHIFT, Grain(length)),) if length else ()


def floor(grain: Grain) -> Chain:
    return ((Move.FLOOR, grain),)


def last(grain: Grain) -> Chain:
    return ((Move.LAST, grain),)


def ceil(grain: Grain) -> Chain:
    return shift(-1) + last(grain) + shift(1)


def apply(chain: Chain, moment: int) -> int:
    for move, grain in chain:
        if move is Move.SHIFT:
            moment += grain.length
        else:
            moment = grain.start(moment) if move is Move.FLOOR else grain.start(moment, 1) - 1
    return moment


def at_most(chain: Chain) -> Chain:
    """The chain that takes b to the greatest x for which chain(x) <= b."""
    result: Chain = ()
    for move, grain in reversed(chain):
        if move is Move.SHIFT:
            result += shift(-grain.length)
        else:
            result += last(grain) if move is Move.FLOOR else shift(1) + floor(grain) + shift(-1)
    return result


def at_least(chain: Chain) -> Chain:
    """The chain that takes a to the least x for which chain(x) >= a."""
    result: Chain = ()
    for move, grain in reversed(chain):
        if move is Move.SHIFT:
            result += shift(-grain.length)
        else:
            result += ceil(grain) if move is Move.FLOOR else floor(grain)
    return result


class Bounds(NamedTuple):
    """A value is not NULL, and lies from low(t) to high(t), where t is the output row's time."""

    low: Chain | None = None
    high: Chain | None = None

    def then(self, low: Chain, high: Chain) -> Bounds:
        return Bounds(
            None if self.low is None else self.low + low, None if self.high is None else self.high + high
        )

    def surely_at_most(self, moment: int) -> Times:
        if self.high is None:
            return times.NEVER
        return Times.between(times.MIN_TIME, (apply(at_most(self.high), moment) + 1) // 1000)

    def surely_at_least(self, moment: int) -> Times:
        if self.low is None:
            return times.NEVER
        return Times.between(-(-apply(at_least(self.low), moment) // 1000), times.MAX_TIME)


def never_after(first: Chain, second: Chain, unit: Grain) -> bool:
    """Whether first(t) <= second(t) for every t, given that one of them is constant within each `unit`.

    Both repeat with the longest period in them, so one such period settles it.
    """
    grains = {unit, *(grain for move, grain in first + second if move is not Move.SHIFT)}
    calendar, weekly = any(grain.months for grain in grains), Grain(WEEK) in grains
    period = (1461 * DAY if calendar else DAY) * (7 if weekly else 1)
    if unit.length and period // unit.length > 12_000:
        return False
    moment = 0
    while moment < period:
        following = unit.start(moment, 1)
        if any(apply(first, edge) > apply(second, edge) for edge in (moment, following - 1)):
            return False
        moment = following
    return True
