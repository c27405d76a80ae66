"""Judges whether the latest of a series of row counts is out of the ordinary."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Final

from planner.domain.signs import Symptom, Weight

_LOW: Final = 0.55
"""A count is low at this share of the smallest recent one, so that losing one of two equal feeds shows."""
_HIGH: Final = 1.8
"""A count is high at this multiple of the largest recent one, so that loading everything twice shows."""
_FEWEST_TO_COMPARE: Final = 3
_ALWAYS_EMPTY: Final = 7


@dataclass(frozen=True, slots=True)
class Volume:
    rows: int
    usual: int | None
    """The median of the earlier counts that are not 0."""
    empty_for: int = 0
    """How many of the latest counts are 0."""
    symptom: Symptom | None = None
    weight: Weight = Weight.FINE

    @property
    def beside_usual(self) -> str:
        return (
            "" if self.usual is None else f", where {self.usual:,} {'is' if self.usual == 1 else 'are'} usual"
        )


def volume(counts: Sequence[int], period: int | None = None) -> Volume:
    """Judges the last of `counts`. `period` is how many counts make a week, or a day for hourly counts."""
    *earlier, latest = counts
    filled = [count for count in earlier if count]
    usual = median_low(filled) if filled else None
    if latest:
        symptom = _outlier(latest, earlier, filled)
        return Volume(latest, usual, 0, symptom, Weight.FAULT if symptom else Weight.FINE)
    empty_for = next((n for n, count in enumerate(reversed(counts)) if count), len(counts))
    before = counts[: len(counts) - empty_for]
    if not filled:
        is_ordinary = len(earlier) >= _ALWAYS_EMPTY
    else:
        idle = _idle_phases(before, period)
        is_idle = all(n % (period or 1) in idle for n in range(len(before), len(counts)))
        working = [count for n, count in enumerate(before) if n % (period or 1) not in idle]
        is_ordinary = is_idle or working.count(0) > max(1, len(working) // 5)
    return Volume(0, usual, empty_for, Symptom.EMPTY, Weight.HINT if is_ordinary else Weight.FAULT)


def _idle_phases(counts: Sequence[int], period: int | None) -> set[int]:
    """The positions in the period that never have rows, such as the weekends of a weekday feed."""
    if period is None:
        return set()
    return {phase for phase in range(period) if len(same := counts[phase::period]) >= 2 and not any(same)}


def _outlier(latest: int, earlier: Sequence[int], filled: Sequence[int]) -> Symptom | None:
    if len(filled) < _FEWEST_TO_COMPARE:
        return None
    least, most = min(filled), max(filled)
    # Small counts scatter by about their square root.
    if latest <= least * _LOW and least - latest > 3 * math.sqrt(least):
        return Symptom.LOW
    # After an empty load, a large one is only catching up.
    if latest >= most * _HIGH and latest - most > 3 * math.sqrt(most) and earlier[-1]:
        return Symptom.HIGH
    return None
