"""Finds the time column and the intervals by which each table upstream of a model can be measured.

Only a time-range model states its time column. For the other tables it follows from how they are read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

from sqlglot import exp

from planner.analysis.graph.lineage import Graph, Node
from planner.analysis.sql import reaches
from planner.analysis.sql.time_macros import parts
from planner.domain.model import Kind, Model
from planner.domain.runs import Pace
from planner.domain.times import MAX_TIME, MIN_TIME, Times, Unit
from planner.engines.time_column import Axis

_ARRIVAL: Final = re.compile(
    r"_*((etl|dw|sdc|airbyte|fivetran)_+)?"
    r"(load(ed)?|ingest(ed|ion)?|insert(ed)?|extract(ed)?|sync(ed)?|batched|emitted|received)"
    r"(_+(at|on|ts|time|timestamp|date|dt))?",
    re.IGNORECASE,
)
_DAY_AS_TEXT: Final = re.compile(r"ds|dt|(.*_)?(date|day)", re.IGNORECASE)
_NO_EVENT: Final = re.compile(r"updat|modif|chang|delet|valid|expir|birth|last|(^|_)(due|end)", re.IGNORECASE)
_TEMPORAL: Final = (Axis.DATE, Axis.TIMESTAMP, Axis.ZONED)
_PERIODS: Final = {Unit.HOUR: 24, Unit.DAY: 7}
_INTERVALS: Final = {Unit.HOUR: 73, Unit.DAY: 22, Unit.MONTH: 7, Unit.YEAR: 4}
_LONGEST_LAG: Final = 7

Types = Mapping[str, exp.DataType]


@dataclass(frozen=True, slots=True)
class TimeAxis:
    """The column and the recent intervals by which a table's rows are counted."""

    column: str
    unit: Unit
    end: int
    """The end of the latest interval that should have rows."""
    format: str | None = None
    is_guess: bool = False
    is_last_resort: bool = False
    """Whether only the source's own rows can show that it is loaded every day."""

    @property
    def period(self) -> int | None:
        return _PERIODS.get(self.unit)

    @property
    def intervals(self) -> list[tuple[int, int]]:
        """The intervals to count, oldest first."""
        edges = [self.end]
        for _ in range(_INTERVALS[self.unit]):
            edges.append(edges[-1] - self.unit.length if self.unit.length else self.unit.floor(edges[-1] - 1))
        return list(zip(edges[:0:-1], edges[-2::-1], strict=True))


def time_axes(
    graph: Graph,
    order: Sequence[str],
    types: Mapping[str, Types],
    paces: Mapping[str, Pace],
    stated: Mapping[str, str | None],
    now: int,
) -> dict[str, TimeAxis]:
    """`order` has children before their parents. `stated` holds the user's choices, None for no column."""
    axes: dict[str, TimeAxis] = {}
    candidates: dict[str, list[TimeAxis]] = {key: [] for key in order}
    readers: dict[str, list[Pace]] = {key: [] for key in order}
    # Whether some reader takes it for a history of events, rather than looking things up in it.
    is_history = dict.fromkeys(order[:1], True)
    for key in order:
        model = graph.models.get(key)
        if model and model.kind is Kind.SEED:
            continue
        own = paces.get(key) or max(readers[key], key=lambda each: each.due, default=None)
        own = own or Pace(Unit.DAY, Unit.DAY.floor(now), Unit.DAY.floor(now))
        best = max(candidates[key], key=lambda axis: (not axis.is_guess, axis.end), default=None)
        if model and model.kind is Kind.TIME_RANGE and model.time_column:
            best = TimeAxis(model.time_column, own.unit, own.due, model.time_format)
        elif column := stated.get(key):
            best = TimeAxis(column, own.unit, own.due, best.format if best else None)
        elif best is None:
            best = _guess(types.get(key, {}), own, now, is_history.get(key, False))
            if best is None and (model is None or model.kind is Kind.EXTERNAL):
                best = _last_resort(types.get(key, {}), own)
        if best and (key not in stated or stated[key]):
            # A table that lags is judged by what it did compute.
            end = min(best.end, best.unit.floor(own.held)) if key in paces else best.end
            # A merge moves a row from one day to another.
            axes[key] = replace(
                best, end=end, is_guess=best.is_guess or bool(model and model.kind.accumulates)
            )
        for parent in sorted(model.parents & candidates.keys()) if model else ():
            assert model is not None
            found = list(_candidates(graph, model, best, own, parent, types.get(parent, {})))
            candidates[parent] += found
            readers[parent].append(own)
            is_history[parent] = is_history.get(parent, False) or (
                best is None and is_history.get(key, False)
            )
    return _limited_by_parents(graph, order, axes)


def _limited_by_parents(
    graph: Graph, order: Sequence[str], axes: Mapping[str, TimeAxis]
) -> dict[str, TimeAxis]:
    """A view or a whole table cannot have an interval that the models above it have yet to compute."""
    held = dict(axes)
    built = {key: graph.models[key] for key in reversed(order) if key in graph.models and key in axes}
    for key, model in built.items():
        ends = [held[p].end for p in model.parents if p in built and built[p].kind is not Kind.EXTERNAL]
        if model.kind is not Kind.TIME_RANGE and ends and min(ends) < held[key].end:
            held[key] = replace(held[key], end=held[key].unit.floor(min(ends)))
    return held


def _guess(types: Types, own: Pace, now: int, is_history: bool) -> TimeAxis | None:
    temporal = [name for name, type_ in types.items() if Axis.of(type_) in _TEMPORAL]
    for name in filter(_ARRIVAL.fullmatch, temporal):
        # Rows arrive when the load runs, which is seldom at midnight.
        end = Unit.DAY.floor(own.due) if Axis.of(types[name]) is Axis.DATE else now
        return TimeAxis(name, Unit.DAY, end, is_guess=True)
    if len(temporal) == 1 and is_history:
        return TimeAxis(temporal[0], Unit.DAY, Unit.DAY.floor(own.due), is_guess=True)
    return None


def _last_resort(types: Types, own: Pace) -> TimeAxis | None:
    """Picks any date column, since a source that is joined by id, such as payments, can still be a feed."""
    dated = [
        name
        for name, type_ in types.items()
        if Axis.of(type_) in _TEMPORAL or (Axis.of(type_) is Axis.TEXT and _DAY_AS_TEXT.fullmatch(name))
    ]
    if column := min(dated, key=lambda name: bool(_NO_EVENT.search(name)), default=None):
        return TimeAxis(column, Unit.DAY, Unit.DAY.floor(own.due), is_guess=True, is_last_resort=True)
    return None


def _candidates(
    graph: Graph, model: Model, axis: TimeAxis | None, own: Pace, parent: str, types: Types
) -> Iterator[TimeAxis]:
    """The parent's columns that pick the rows from which the model's latest interval is made."""
    meaning, reads = graph.side.direct(model.key), graph.reads(model.key)
    usable = {name: Axis.of(type_) for name, type_ in types.items() if Axis.of(type_)}
    if not types:
        # An embedded model has no table to tell its types, and must still pass the time column on.
        usable = {n.column: Axis.TIMESTAMP for n in reads.everything if n.model == parent and n.column}
    if meaning is None or meaning.obstacle or meaning.columns is None:
        if axis and axis.column in usable:
            yield replace(axis, is_guess=True)
        return
    if axis and axis.column in reads.columns:
        batch = model.unit if model.kind is Kind.TIME_RANGE else None
        latest = Times.of(axis.intervals[-1:])
        for name, reach in reaches(meaning, axis.column, model.engine, batch=batch).get(parent, {}).items():
            # A model that reads the day before its own needs no rows of its own day.
            for start, end in reversed(axis.intervals[-_LONGEST_LAG:]) if name in usable else ():
                touched = reach(Times.between(start, end))
                if touched & latest and touched.start > MIN_TIME and touched.end < MAX_TIME:
                    yield replace(axis, column=name, end=end)
                    return
    for name in _between_macros(model):
        if name in usable and Node(parent, name) in reads.everything:
            yield TimeAxis(name, own.unit, own.due, axis.format if axis else None)
            return
    if axis:
        sources = [node.column for node in reads.columns.get(axis.column, ()) if node.model == parent]
        names = [
            name
            for name in sources
            if name and name in usable
            if usable[name] in _TEMPORAL or name == axis.column or _DAY_AS_TEXT.fullmatch(name)
        ]
        if len(names) == 1:
            yield replace(axis, column=names[0])


def _between_macros(model: Model) -> list[str]:
    """The columns that its query compares both with a batch's start and with its end."""
    edges: dict[str, set[str]] = {}
    for macro in model.logic.written.find_all(exp.Placeholder) if model.logic.written else ():
        time, test = parts(macro.name), macro.find_ancestor(exp.Predicate)
        for column in test.find_all(exp.Column) if time and test else ():
            assert time is not None
            edges.setdefault(column.name, set()).add(time[0])
    return [name for name, found in edges.items() if found >= {"start", "end"}]
