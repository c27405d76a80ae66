"""A gate is a rule that a release's data must keep, compared with production's."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction


class GateRule(StrEnum):
    """The kinds of gate. The values appear in JSON, so they never change."""

    NO_KEY_LOST = "no_key_lost"
    ROW_COUNT = "row_count"
    ONLY_COLUMNS_CHANGE = "only_columns_change"
    TOTAL = "total"
    QUERY = "query"


@dataclass(frozen=True, slots=True)
class Tolerance:
    amount: Decimal = Decimal(0)
    is_percent: bool = False
    """Whether `amount` is a percentage of production's figure."""

    def __str__(self) -> str:
        return f"{self.amount:f}{'%' if self.is_percent else ''}"

    def around(self, figure: Fraction) -> Fraction:
        return Fraction(self.amount) * (abs(figure) / 100 if self.is_percent else 1)

    def is_within(self, other: Tolerance) -> bool:
        """Whether it allows no more than `other`, whatever the data."""
        return not self.amount or (self.is_percent == other.is_percent and self.amount <= other.amount)


@dataclass(frozen=True, slots=True)
class Gate:
    rule: GateRule
    subject: str
    """A model's name as the user wrote it, or a query's name."""
    columns: tuple[str, ...] = ()
    tolerance: Tolerance = Tolerance()
    sql: str = ""

    @property
    def demand(self) -> str:
        """What it asks for, as a phrase."""
        margin = f"within {self.tolerance}" if self.tolerance.amount else "unchanged"
        match self.rule:
            case GateRule.NO_KEY_LOST:
                return "no key lost"
            case GateRule.ROW_COUNT:
                return f"row count {margin}"
            case GateRule.ONLY_COLUMNS_CHANGE:
                return (
                    f"only {', '.join(self.columns)} may change" if self.columns else "no column may change"
                )
            case GateRule.TOTAL:
                return f"total of {self.columns[0]} {margin}"
            case GateRule.QUERY:
                return "same result"

    @property
    def identity(self) -> tuple[GateRule, str, tuple[str, ...]]:
        return self.rule, self.subject, self.columns if self.rule is GateRule.TOTAL else ()
