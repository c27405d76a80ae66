"""Derives signs from a table's rows: whether it has any, and how many its latest interval has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

from sqlglot import exp

from planner.analysis.graph.project_version import ISO_DATE
from planner.domain.phrases import counted
from planner.domain.signs import Check, Symptom, Weight
from planner.domain.times import Unit, to_datetime
from planner.engines.row_counts import any_row, counts_by_interval
from planner.mesh.features.model_pair import Warehouse
from planner.operations.triage.diagnosis import Sign
from planner.operations.triage.time_axes import TimeAxis, Types
from planner.operations.triage.volumes import volume

_NAMES: Final = {Unit.HOUR: "%Y-%m-%d %H:%M", Unit.DAY: "%Y-%m-%d", Unit.MONTH: "%Y-%m", Unit.YEAR: "%Y"}
_LONGEST_GUESSED_GAP: Final = 7
_STEADY: Final = 3
"""How many times longer than its gap a source must have had rows, where only that shows it to be a feed."""


@dataclass(frozen=True, slots=True)
class Measured:
    sign: Sign
    has_latest_rows: bool = False
    """Whether its latest interval has rows."""
    is_by_time: bool = False
    is_ahead: bool = False
    """Whether it has rows for the interval that is still open."""


def measured(warehouse: Warehouse, table: exp.Table, types: Types, axis: TimeAxis | None) -> Measured:
    """Counts the table's rows by interval and judges them. Raises `UnreadableError`."""
    query = None
    if axis and axis.column in types:
        # Text that a model casts to a date has no stated format.
        time_format = axis.format or ISO_DATE
        query = counts_by_interval(table, axis.column, types[axis.column], time_format, axis.intervals)
    *counts, later = [int(count) for count in warehouse.fetch(query)[0]] if query else [0]
    if not (any(counts) or later or warehouse.fetch(any_row(table))):
        return Measured(Sign(Check.ROWS, "It has no rows at all.", Symptom.EMPTY, Weight.FAULT))
    if axis is None or not counts or (axis.is_last_resort and not _is_feed(counts)):
        return Measured(Sign(Check.ROWS, "It has rows, and no known time column to count them by."))
    sign = interval_sign(axis, counts, later)
    sign = replace(sign, is_tentative=axis.is_last_resort and sign.weight is Weight.FAULT)
    return Measured(sign, bool(counts[-1]), is_by_time=True, is_ahead=bool(later))


def _is_feed(counts: Sequence[int]) -> bool:
    """Whether rows arrive steadily. A lookup table gains a row now and then, so a gap there is normal."""
    filled = [n for n, count in enumerate(counts) if count]
    gap = len(counts) - 1 - max(filled, default=0)
    return len(filled) >= _STEADY * max(gap, 1) and sum(counts) >= 2 * len(filled)


def lagging_source_signs(sources: Mapping[str, tuple[TimeAxis, Measured]]) -> Iterator[tuple[str, Sign]]:
    """Flags the one source that lacks today's rows, where no model says which day is due."""
    sources = {
        key: (axis, rows) for key, (axis, rows) in sources.items() if rows.has_latest_rows or rows.is_ahead
    }
    behind = [key for key, (_, rows) in sources.items() if not rows.is_ahead]
    behind = [key for key in behind if not sources[key][0].is_last_resort] or behind
    if len(behind) == 1 and len(sources) > 1:
        axis, _ = sources[behind[0]]
        if axis.is_guess and axis.unit.floor(axis.end) == axis.end:
            message = (
                f"It has no rows for {_name(axis, axis.end)} (by {axis.column}), and every other source has."
            )
            weight = Weight.FAULT if len(sources) > 2 else Weight.HINT
            sign = Sign(Check.FRESHNESS, message, Symptom.EMPTY, weight, axis.end)
            yield behind[0], replace(sign, is_tentative=axis.is_last_resort)


def interval_sign(axis: TimeAxis, counts: Sequence[int], later: int) -> Sign:
    """`counts` has one for each of the axis's intervals, and `later` is for all that follows them."""
    starts = [start for start, _ in axis.intervals]
    latest, by = _name(axis, starts[-1]), f"by {axis.column}"
    if not any(counts):
        if later:
            return Sign(Check.ROWS, f"Its recent rows all come after {latest} ({by}).")
        message = f"It has rows, but none since {to_datetime(starts[0]):%Y-%m-%d} ({by})."
        return Sign(Check.FRESHNESS, message, Symptom.EMPTY, Weight.HINT, starts[0])
    history = counts[next(n for n, count in enumerate(counts) if count) :]
    found = volume(history, axis.period)
    if found.rows:
        message = f"It has {counted(found.rows, 'row')} for {latest} ({by})"
        # A column such as "last seen" piles rows up on the latest day.
        if found.symptom is None or axis.is_guess:
            return Sign(Check.ROWS, f"{message}.")
        return Sign(Check.ROWS, f"{message}{found.beside_usual}.", found.symptom, found.weight, starts[-1])
    first, weight = starts[-found.empty_for], found.weight
    if axis.is_guess:
        filled = sum(map(bool, history))
        if later or filled < 2 or found.empty_for > min(filled, _LONGEST_GUESSED_GAP):
            weight = Weight.HINT
    span = latest if found.empty_for == 1 else f"{to_datetime(first):{_NAMES[axis.unit]}} to {latest}"
    return Sign(
        Check.ROWS, f"It has no rows for {span} ({by}){found.beside_usual}.", Symptom.EMPTY, weight, first
    )


def _name(axis: TimeAxis, start: int) -> str:
    is_whole = axis.unit.floor(start) == start
    return f"{to_datetime(start):{_NAMES[axis.unit]}}" if is_whole else "the last 24 hours"
