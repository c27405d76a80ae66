"""A model's count or total, against a figure that an independent query gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Final

from planner.domain.errors import UnreadableError
from planner.domain.gates import Tolerance

# Two sums of the same floats differ with the order in which they were added.
_ROUNDING: Final = Fraction(1, 10**9)


@dataclass(frozen=True, slots=True)
class Reconciliation:
    name: str
    model: str
    query: str
    total: str | None
    """The column to sum; None counts rows."""
    where: str | None
    tolerance: Tolerance
    gateway: str | None

    @property
    def measure(self) -> str:
        return "row count" if self.total is None else f"total of {self.total}"


@dataclass(frozen=True, slots=True)
class Figure:
    value: Decimal
    is_exact: bool = True

    def __str__(self) -> str:
        return f"{self.value:,f}"


def figure(rows: Sequence[Sequence[Any]], what: str) -> Figure:
    """The one number of a result. NULL is the sum of no rows."""
    if len(rows) != 1 or len(rows[0]) != 1:
        shape = f"{len(rows[0])} columns" if len(rows) == 1 else "several rows" if rows else "no row"
        raise UnreadableError(f"{what} gives {shape}. Make it give one number, as SELECT COUNT(*) does")
    value = 0 if rows[0][0] is None else rows[0][0]
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise UnreadableError(f"{what} gives a {type(value).__name__}, and must give a number")
    # The last digits of a sum of floats are noise.
    if not (number := Decimal(f"{value:.15g}" if isinstance(value, float) else value)).is_finite():
        raise UnreadableError(f"{what} gives {number}, which cannot be compared")
    return Figure(number, not isinstance(value, float))


def agrees(actual: Figure, expected: Figure, tolerance: Tolerance) -> bool:
    """Whether the two figures agree. A tolerance in percent is taken of the independent figure."""
    ours, theirs = Fraction(actual.value), Fraction(expected.value)
    rounding = 0 if actual.is_exact and expected.is_exact else abs(theirs) * _ROUNDING
    return abs(ours - theirs) <= tolerance.around(theirs) + rounding
