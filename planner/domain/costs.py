"""What earlier applies measured, and what that predicts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Measurement:
    """What one model's query took in one apply."""

    model: str
    unit: str
    intervals: int
    seconds: float
    rows: int | None


def predict(earlier: Sequence[Measurement], unit: str, intervals: int) -> tuple[float | None, int | None]:
    """Seconds and rows. Sums are divided, so that the overhead of a one-day run weighs little."""
    timed = [each for each in earlier if each.unit == unit and each.intervals]
    counted = [each for each in timed if each.rows is not None]
    seconds = rows = None
    if timed:
        seconds = intervals * sum(each.seconds for each in timed) / sum(each.intervals for each in timed)
    if counted:
        total = sum(each.rows or 0 for each in counted)
        rows = round(intervals * total / sum(each.intervals for each in counted))
    return seconds, rows
