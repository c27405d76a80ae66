"""Works out what a restatement computes: the models that are named, and their readers where data changes.

The same rule gives the plan its bound, for which every restated interval counts as changed, and the apply
its work, for which the engine says where the columns really differ.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from planner.analysis.backfill.backfill import Backfill
from planner.analysis.backfill.history import inputs_of
from planner.analysis.backfill.staleness import sorts_like_a_date
from planner.analysis.changes.settings import mixes_columns
from planner.analysis.changes.statements import has_side_effects, parents_read_whole
from planner.domain.model import Kind, Model
from planner.domain.times import ALWAYS, NEVER, Times


class TableRead(NamedTuple):
    """What one model reads of a restated table."""

    columns: frozenset[str] | None = None
    """None where it can read any."""
    axis: str | None = None
    """For a table with no time column: the date column by which the model picks its rows."""


Changes = Callable[[str, TableRead], Times]
"""Gives the times at which what is read of a table changes. Always or never, if nothing cuts it by time."""


class RestatementScope:
    """The models that a restatement can reach, parents first, and the most that each of them computes.

    `holds` has the intervals of every table that may be restated. `dates` are those asked for the `named`
    models. `seeds` are intervals that change whatever their parents do, such as those of a rollback.
    """

    def __init__(
        self,
        backfill: Backfill,
        order: Iterable[str],
        holds: Mapping[str, Times],
        named: Collection[str],
        dates: Times,
        seeds: Mapping[str, Times],
    ) -> None:
        self._backfill, self._side = backfill, backfill.impacts.after
        self.holds, self.named, self.dates = holds, named, dates
        self.asked: dict[str, Times] = {}
        """What is computed in any case: the named tables, and the nearest below a named source or view."""
        self.stock: dict[str, Times] = {}
        """What SQLMesh would restate."""
        self.bound: dict[str, Times] = {}
        self.views: list[str] = []
        """The named sources, and the models with no table that are named or lie below a restated one."""
        self.left: list[str] = []
        """The tables that it reaches and may not restate."""
        self.undated: dict[str, list[str]] = {}
        """For a time-range model, the restated tables of which it may read any date."""
        self.reads: dict[str, dict[str, TableRead]] = {}
        self.unstored: set[str] = set()
        """The named sources and views, and the views on them. Nothing stored shows how they changed."""
        for key in order:
            self._visit(self._side.models[key], seeds.get(key, NEVER))

    def needed(self, key: str, changes: Changes) -> Times:
        """The intervals of a table to compute, also those that it does not hold yet."""
        return self._with_readings(key, changes, self.asked.get(key, NEVER))

    def reading(self, key: str, changes: Changes) -> Times:
        """The intervals of a table that read a change, whether or not they were asked for."""
        return self._with_readings(key, changes, NEVER)

    def _with_readings(self, key: str, changes: Changes, times: Times) -> Times:
        model = self._side.models[key]
        times |= Times.union(self._follows(model, table, changes) for table in self.reads[key])
        if not times or model.kind is not Kind.TIME_RANGE:
            return times and ALWAYS
        if self._backfill.depends_on_batches(model):
            times |= self.stock.get(key, NEVER)
        return _whole_intervals(model, times)

    def reads_of(self, table: str) -> set[TableRead]:
        """What the table's readers read of it, where that is known."""
        reads = (each[table] for each in self.reads.values() if table in each)
        return {read for read in reads if read.columns is not None}

    def _visit(self, model: Model, seed: Times) -> None:
        key = model.key
        is_asked = key in self.named or bool(model.parents & self.unstored)
        if model.kind in (Kind.SEED, Kind.AUDIT):
            return
        if not (is_asked or seed or model.parents & {*self.stock, *self.bound, *self.views}):
            return
        if model.kind.has_table and key not in self.holds:
            self.left.append(key)
            return
        dates = self._stock_dates(model) if is_asked or model.parents & self.stock.keys() else NEVER
        self.stock |= {key: dates} if dates else {}
        if not model.kind.has_table:
            self.views.append(key)
            self.unstored.update([key] if is_asked else [])
            return
        if is_asked:
            self.asked[key] = self.dates if model.kind is Kind.TIME_RANGE else ALWAYS
        self.reads[key] = self._reads_of(model)
        # A rollback has no dates of its own, so a read by date can lead anywhere.
        is_open = not dates and any(read.axis for read in self.reads[key].values())
        if times := (ALWAYS if is_open else self.needed(key, self._at_most) | seed) & self.holds[key]:
            self.bound[key] = times

    def _at_most(self, table: str, _: TableRead) -> Times:
        times = self.bound.get(table, NEVER)
        return times if self._side.models[table].kind is Kind.TIME_RANGE else times and ALWAYS

    def _stock_dates(self, model: Model) -> Times:
        """SQLMesh widens the dates to those of each incremental parent."""
        parents = (key for key in model.parents & self.stock.keys() if self._side.models[key].is_incremental)
        dates = Times.union([self.dates, *(self.stock[key] for key in parents)])
        if model.kind is Kind.TIME_RANGE:
            return _whole_intervals(model, dates)
        return ALWAYS if model.kind.has_table else dates

    def _follows(self, model: Model, table: str, changes: Changes) -> Times:
        """Where the query does not say which dates it reads, the model is restated as SQLMesh would."""
        read, stock = self.reads[model.key][table], self.stock.get(model.key, NEVER)
        changed = changes(table, read)
        if not changed or model.kind is not Kind.TIME_RANGE:
            return changed
        if read.axis:
            # A table that is computed whole also takes in changes outside the dates that were asked for.
            reached = inputs_of(self._side, model).dated[table, read.axis](changed)
            return stock if ALWAYS in (changed, reached) else reached & (stock or ALWAYS)
        is_by_time = self._side.models[table].kind is Kind.TIME_RANGE
        if is_by_time:
            reached = self._backfill.spread(model, lambda key: changed if key == table else NEVER)
            if reached != ALWAYS and read.columns is not None:
                return reached
            changed |= NEVER if reached == ALWAYS else reached
        if table not in self.undated.setdefault(model.key, []):
            self.undated[model.key].append(table)
        return stock | (changed if is_by_time else NEVER)

    def _reads_of(self, model: Model) -> dict[str, TableRead]:
        meaning = self._side.meaning(model.key) if self._tables(model.parents) else None
        if meaning is None or meaning.obstacle or has_side_effects(model) or mixes_columns(model):
            return dict.fromkeys(sorted(self._tables(model.parents)), TableRead())
        columns: dict[str, set[str]] = {}
        for read in meaning.inputs:
            columns.setdefault(read.table, set()).update([read.column] if read.column else [])
        # A view that is still among the inputs is one that the analysis does not see through.
        hidden = {*parents_read_whole(model, self._side.models), *(columns.keys() & self.views)}
        found = {
            table: TableRead(frozenset(columns[table]), self._axis(model, table))
            for table in sorted(columns.keys() & self.bound.keys())
        }
        unclear = {*self._tables(hidden), *filter(meaning.reads_unnamed, found)}
        return found | dict.fromkeys(sorted(unclear), TableRead())

    def _axis(self, model: Model, table: str) -> str | None:
        if model.kind is not Kind.TIME_RANGE or self._side.models[table].kind is Kind.TIME_RANGE:
            return None
        dated = inputs_of(self._side, model).dated if sorts_like_a_date(model) else ()
        return min((column for key, column in dated if key == table), default=None)

    def _tables(self, keys: Iterable[str]) -> set[str]:
        """The restated tables among these models, and those behind the views among them."""
        seen, pending = set[str](), list(keys)
        while pending:
            if (key := pending.pop()) not in seen:
                seen.add(key)
                pending += self._side.models[key].parents if key in self.views else ()
        return seen & self.bound.keys()


def _whole_intervals(model: Model, times: Times) -> Times:
    return (times.onward() if model.reads_itself else times).aligned(model.unit)
