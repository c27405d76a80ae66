"""Works out the times at which each changed table can differ from its old version.

Time is read off an *axis*: any date or time column, named by its new name. With no axis, the only
answers are always and never. A child asks about its parent on whichever axis bounds its own reads.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Final

from planner.analysis.changes.settings import key_columns, mixes_columns
from planner.analysis.changes.statements import has_side_effects, parents_read_whole, rewrites_rows
from planner.analysis.changes.storage import may_drop_rows
from planner.analysis.graph import Impact, Impacts
from planner.analysis.graph.project_version import ISO_DATE
from planner.analysis.sql import Difference, Input, Meaning, Reach, batch_dependence, difference, reaches
from planner.domain.model import Kind, Model
from planner.domain.times import ALWAYS, NEVER, Times

_DEEPEST: Final = 60
"""How many tables with no time column of their own an axis is followed through."""


@dataclass(frozen=True, slots=True)
class Question:
    """A request to find the times at which these columns differ between a model's old and new table."""

    model: str
    columns: frozenset[str]
    axis: str | None
    bound: Times
    """The times outside which the columns cannot differ."""


Comparison = Callable[[Question], Times]


@dataclass(frozen=True, slots=True)
class Drift:
    """The times at which a model's new table can differ from its old one, for its rows and by column."""

    rows: Times = NEVER
    columns: Mapping[str, Times] = field(default_factory=dict)
    """Only the columns that differ where the rows do not."""

    def __bool__(self) -> bool:
        return bool(self.rows or self.columns)

    def over(self, names: Iterable[str]) -> Times:
        return Times.union([self.rows, *(self.columns[name] for name in names if name in self.columns)])


class Staleness:
    """Follows an edit through the models, and gives an upper bound on the times that it changes in each."""

    def __init__(
        self,
        impacts: Impacts,
        *,
        bounded: bool,
        distrusted: Collection[str] = (),
        refreshed: Collection[str] = (),
    ) -> None:
        """`refreshed` are whole tables that their next run would change anyway, so chance adds nothing."""
        self._impacts = impacts
        self._bounded, self._distrusted, self._refreshed = bounded, distrusted, refreshed
        self.recomputed: dict[str, Times] = {}
        """Per model, the old intervals that the new table gets from its query. Filled parents first."""
        self._moved: Mapping[str, Times] = {}
        self._of_edit = self
        self._drifts: dict[tuple[str, str | None], Drift] = {}
        self._reaches: dict[tuple[str, str], Mapping[str, Mapping[str, Reach]]] = {}
        self._differences: dict[tuple[str, str], Difference] = {}
        self._instabilities: dict[Model, str | None] = {}
        self._depth = 0

    def with_moved(self, moved: Mapping[str, Times]) -> Staleness:
        """Bounds what the edit can change, together with the rows that recomputed tables picked up."""
        wider = Staleness(self._impacts, bounded=self._bounded, distrusted=self._distrusted)
        wider.recomputed, wider._moved, wider._of_edit = self.recomputed, moved, self
        return wider

    def drift(self, impact: Impact, axis: str | None) -> Drift:
        """An upper bound on how the new table differs from the old, in the columns that both have."""
        key = (impact.model.key, axis)
        if key not in self._drifts:
            self._depth += 1
            try:
                self._drifts[key] = self._drift(impact, axis if self._depth < _DEEPEST else None)
            finally:
                self._depth -= 1
        return self._drifts[key]

    def own(self, impact: Impact, axis: str | None, names: Iterable[str]) -> Times:
        """Where the model's own logic can change its rows or these columns, even over the same data."""
        unproven = [name for name in names if name in impact.unproven]
        if impact.rebuild_reason or not all(map(impact.origin, unproven)):
            return ALWAYS
        history = impact.history if not impact.history or self._is_clock(impact.model, axis) else ALWAYS
        if impact.same_rows and not unproven:
            return history
        found = self._difference(impact, axis)
        if found is None:
            return ALWAYS
        return Times.union([history, found.rows, *(found.columns.get(name, ALWAYS) for name in unproven)])

    def is_too_large(self, model: Model, axis: str | None) -> bool:
        """Whether `own` gave up on bounding its edit in time."""
        found = self._differences.get((model.key, axis or ""))
        return found is not None and found.is_cut_short

    def inherited(
        self, impact: Impact, axis: str | None, inputs: Iterable[Input], compare: Comparison | None = None
    ) -> Times:
        """Where changed parents reach the model through `inputs`. `compare` narrows what they changed."""
        parts = []
        for table, (parent, names) in self._changed_parents(impact, inputs).items():
            if not self.drift(parent, None).over(names):
                continue
            known = self._of_edit if self._moved and self._is_current_state(impact, table, parent) else self
            parent_axis, reach = self._axis_into(impact, axis, table, parent)
            times = known.drift(parent, parent_axis).over(names)
            if times and compare and self._names_all_it_reads(impact, table, parent):
                times = compare(Question(parent.model.key, frozenset(names), parent_axis, times))
            if times:
                if reach is None:
                    return ALWAYS
                parts.append(reach(times))
        return Times.union(parts)

    def spread(self, model: Model, changes: Callable[[str], Times]) -> Times:
        meaning = self._impacts.after.meaning(model.key)
        if meaning is None:
            return NEVER
        bounds = self._reaches_of(model, clock_of(model))
        parts = []
        for table in {read.table for read in meaning.inputs | self.row_inputs(model, meaning)}:
            renamed = self._impacts.of_table(table)
            key = renamed.model.key if renamed else table
            if key == model.key or not (changed := changes(key)):
                continue
            parent, stored = self._impacts.after.models[key], self._impacts.after.table(key)
            clock = clock_of(parent)
            slot = (
                stored.columns[clock].key
                if clock and stored and stored.columns and clock in stored.columns
                else clock
            )
            reach = bounds.get(table, {}).get(slot) if slot else None
            parts.append(reach(changed) if reach else ALWAYS)
        return Times.union(parts)

    def instability(self, model: Model) -> str | None:
        """Why computing an interval again can give other rows than it gave, whatever its query says."""
        if model not in self._instabilities:
            self._instabilities[model] = self._instability(model)
        return self._instabilities[model]

    def _instability(self, model: Model) -> str | None:
        meaning = self._impacts.after.meaning(model.key)
        if model.kind.accumulates or model.kind is Kind.OTHER:
            return "its rows depend on how earlier batches fell"
        if may_drop_rows(model):
            return "its storage settings are not known to keep every row"
        if rewrites_rows(model) or (has_side_effects(model) and model.is_incremental):
            return "its statements can change anything"
        if meaning and model.kind is Kind.TIME_RANGE and model.batch_size != 1:
            if model.reads_itself:
                return "it reads its own table, and runs several intervals at once"
            return meaning.obstacle or batch_dependence(meaning, model.time_column, model.unit, model.engine)
        return None

    def _is_current_state(self, reader: Impact, table: str, parent: Impact) -> bool:
        """Whether the reader's intervals each hold what the parent had then, which no refresh may change."""
        model = reader.model
        if model.disables_restatement:
            return True
        if model.kind is not Kind.TIME_RANGE:
            return model.is_incremental and not parent.model.is_incremental
        is_undated = self._axis_into(reader, model.time_column, table, parent)[1] is None
        return is_undated and parent.model.kind is not Kind.TIME_RANGE

    def _drift(self, impact: Impact, axis: str | None) -> Drift:
        model = impact.model
        if impact.old is None:
            return Drift(ALWAYS if impact.rows_changed else NEVER)
        if axis is not None and (not impact.origin(axis) or model.kind.accumulates or mixes_columns(model)):
            return self.drift(impact, None)
        is_clock = self._is_clock(model, axis)

        def on_axis(times: Times) -> Times:
            return times if is_clock or not times else ALWAYS

        rows, columns = self._consequences(impact, axis)
        rows |= on_axis(impact.old.gaps | self._moved.get(model.key, NEVER))
        if model.key not in self._refreshed and (
            recomputed := on_axis(self.recomputed.get(model.key, NEVER))
        ):
            unstable = self._unstable_columns(model)
            if unstable is None:
                rows |= recomputed
            columns |= {name: columns.get(name, NEVER) | recomputed for name in unstable or ()}
        deciding = columns if model.reads_itself or mixes_columns(model) else {*key_columns(model), axis}
        rows = Times.union([rows, *(columns[name] for name in deciding if name in columns)])
        if rows and model.reads_itself:
            rows = on_axis(rows.onward())
        return Drift(rows, columns)

    def _consequences(self, impact: Impact, axis: str | None) -> tuple[Times, dict[str, Times]]:
        """What the model's edit and its parents do to its rows, and to each column."""
        rows = self.own(impact, axis, ())
        if rows == ALWAYS or (impact.has_same_output and not self.is_below_drift(impact)):
            return rows, {}
        meaning = self._impacts.after.meaning(impact.model.key)
        if meaning is None:
            return rows, dict.fromkeys(impact.changed, ALWAYS)
        rows |= self.inherited(impact, axis, self.row_inputs(impact.model, meaning))
        columns = dict.fromkeys(impact.changed, ALWAYS) if meaning.columns is None else {}
        for column in meaning.columns or ():
            if not impact.origin(column.name):
                continue
            times = self.own(impact, axis, [column.name]) | self.inherited(impact, axis, column.inputs)
            if times:
                columns[column.name] = ALWAYS if column.name == axis and axis in impact.changed else times
        return rows, columns

    def is_below_drift(self, impact: Impact) -> bool:
        """Whether any table that it reads, through views too, differs at all."""
        parents = (self._impacts.by_key.get(key) for key in impact.model.parents)
        return any(parent and parent.new and self.drift(parent, None) for parent in parents)

    def row_inputs(self, model: Model, meaning: Meaning) -> frozenset[Input]:
        reads = set(meaning.inputs if rewrites_rows(model) else meaning.rows.inputs)
        for key in parents_read_whole(model, self._impacts.after.models):
            table = self._impacts.after.table(key)
            if table is not None:
                reads |= {
                    Input(table.key, None),
                    *(Input(table.key, s.key) for s in (table.columns or {}).values()),
                }
        return frozenset(reads)

    def _unstable_columns(self, model: Model) -> frozenset[str] | None:
        """The columns that a second run can change; None if it can change the rows."""
        if model.key in self._distrusted:
            return None
        if model.kind is Kind.SEED:
            # SQLMesh's digest of a seed column rounds floats, so equal digests prove too little.
            floats = (
                name
                for name, type_ in (model.columns or {}).items()
                if type_ and type_.is_type("double", "float")
            )
            return frozenset(floats)
        meaning = self._impacts.after.meaning(model.key)
        if meaning is None or meaning.rows.volatile or self.instability(model):
            return None
        return frozenset(column.name for column in meaning.columns or () if column.volatile)

    def _names_all_it_reads(self, reader: Impact, table: str, parent: Impact) -> bool:
        if self._has_known_columns(parent):
            return True
        meaning = self._impacts.after.meaning(reader.model.key)
        return parent.old is not None and meaning is not None and not meaning.reads_unnamed(table)

    def _has_known_columns(self, impact: Impact) -> bool:
        sides = ((self._impacts.before, impact.old), (self._impacts.after, impact.new))
        return all(model is not None and side.columns(model.key) is not None for side, model in sides)

    def _changed_parents(self, impact: Impact, inputs: Iterable[Input]) -> dict[str, tuple[Impact, set[str]]]:
        parents: dict[str, tuple[Impact, set[str]]] = {}
        for read in inputs:
            found = self._impacts.column_at(read)
            if found and found[0] is not impact:
                parent, name = found
                names = parents.setdefault(read.table, (parent, set()))[1]
                # A column that is new, or of a new type, shows in the reader's own fingerprints instead.
                if name and (parent.origin(name) == read.column or not self._has_known_columns(parent)):
                    names.add(name)
        return parents

    def _axis_into(
        self, impact: Impact, axis: str | None, table: str, parent: Impact
    ) -> tuple[str | None, Reach | None]:
        """The parent's column that bounds what the model reads of it, and how."""
        clock = clock_of(parent.model)
        options = {
            name: reach
            for slot, reach in self._reaches_of(impact.model, axis).get(table, {}).items()
            if (name := self._impacts.name_of(parent, slot)) and parent.origin(name) == slot
        }
        other = min(options, default=None) if sorts_like_a_date(impact.model) else None
        best = clock if clock in options else other
        if best:
            return best, options[best]
        # Nothing is known about rows whose axis is NULL, and only a time column is sure to have none.
        was_clock = clock and parent.old and self._is_clock(parent.old, parent.origin(clock))
        return clock if was_clock else None, None

    def _reaches_of(self, model: Model, axis: str | None) -> Mapping[str, Mapping[str, Reach]]:
        if axis is None or not self._can_follow(model):
            return {}
        if (model.key, axis) not in self._reaches:
            meaning = self._impacts.after.meaning(model.key)
            batch = model.unit if model.batch_size == 1 and self._is_clock(model, axis) else None
            found = reaches(meaning, axis, model.engine, batch=batch) if meaning and meaning.columns else {}
            self._reaches[model.key, axis] = found
        return self._reaches[model.key, axis]

    def _difference(self, impact: Impact, axis: str | None) -> Difference | None:
        model, old = impact.model, impact.old
        if axis is None or old is None or not self._bounded or not self._can_follow(model):
            return None
        if self._is_clock(model, axis) and not sorts_like_a_date(model):
            return None
        if (model.key, axis) not in self._differences:
            before, after = self._impacts.before.meaning(old.key), self._impacts.after.meaning(model.key)
            if not (
                before
                and after
                and before.columns
                and after.columns
                and impact.origins
                and impact.origin(axis)
            ):
                return None
            self._differences[model.key, axis] = difference(before, after, impact.origins, axis, model.engine)
        return self._differences[model.key, axis]

    @staticmethod
    def _can_follow(model: Model) -> bool:
        """Whether the table is just its query's rows."""
        return not (model.kind.accumulates or model.kind is Kind.OTHER or has_side_effects(model))

    @staticmethod
    def _is_clock(model: Model, axis: str | None) -> bool:
        return model.kind is Kind.TIME_RANGE and axis == model.time_column


def clock_of(model: Model) -> str | None:
    return model.time_column if model.kind is Kind.TIME_RANGE else None


def sorts_like_a_date(model: Model) -> bool:
    """Whether comparing its time column with a literal such as '2024-01-05' says anything about time."""
    return (model.time_format or ISO_DATE).startswith(ISO_DATE)
