"""The strftime formats in which a text or integer time column is stored."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Final

from planner.domain.times import DAY, HOUR, MINUTE, Unit, to_datetime, to_moment

_FIELDS: Final = "YmdHMSf"
# By the finest field. A format with fractions is still read to the second, which only widens it.
_STEPS: Final = {"d": DAY, "H": HOUR, "M": MINUTE, "S": 1000, "f": 1000}


@dataclass(frozen=True, slots=True)
class TimeFormat:
    """A format in which each value stands for one stretch of time."""

    pattern: str
    fields: str
    """The letters of its directives, as they come."""

    @classmethod
    def of(cls, pattern: str | None) -> TimeFormat | None:
        """None for weeks, zones, names and two-digit years, and where a coarser field is missing."""
        pattern = (pattern or "").replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
        fields = "".join(re.findall("%(.?)", pattern))
        complete = sorted(fields) == sorted(_FIELDS[: len(fields)])
        return cls(pattern, fields) if fields and complete else None

    @property
    def sorts_by_time(self) -> bool:
        return _FIELDS.startswith(self.fields)

    def stretch(self, moment: int) -> tuple[int, int]:
        """The start and end of the time that is written as `moment` is."""
        finest = _FIELDS[len(self.fields) - 1]
        if step := _STEPS.get(finest):
            start = moment - moment % step
            return start, start + step
        unit = Unit.MONTH if finest == "m" else Unit.YEAR
        return unit.floor(moment), unit.after(moment)

    def write(self, moment: int) -> str:
        return to_datetime(moment).strftime(self.pattern)

    def read(self, text: str) -> int | None:
        try:
            when = datetime.strptime(text, self.pattern)
        except ValueError:
            return None
        # strptime takes '2024-1-5', which SQLMesh's text comparisons do not place on that day.
        return to_moment(when) if when.strftime(self.pattern) == text else None
