"""A model's table in the warehouse, and the questions that the engine can answer about it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.snapshot import Snapshot

from planner import engines
from planner.analysis.backfill.history import RowCounts, Size
from planner.domain.times import ALWAYS, MAX_TIME, Times, Unit, to_moment
from planner.engines.row_counts import counts_by_bucket, numbered, row_count
from planner.engines.row_differences import Sides, unequal_buckets
from planner.mesh.convert.models import unit_of


class UnequalBucket(NamedTuple):
    bucket: object
    has_other_count: bool
    groups: Sequence[int]
    """The places of groups of columns that differ in it."""


def unequal(adapter: EngineAdapter, sides: Sides, groups: Sequence[engines.Pairs]) -> Iterator[UnequalBucket]:
    """One query hashes all groups. A group with no hash that can be trusted has its values compared."""
    engine, old, new = sides.engine, sides.old, sides.new
    if reason := engines.shape_obstacle(engine, old, new, tuple(pair for group in groups for pair in group)):
        raise ValueError(reason)
    hashed = [place for place, group in enumerate(groups) if not engines.obstacle(engine, old, new, group)]
    if hashed:
        query = engines.differences(engine, old, new, [groups[place] for place in hashed], sides.unit)
        for bucket, had, has, *flags in adapter.fetchall(query, quote_identifiers=True):
            yield UnequalBucket(bucket, had != has, [*compress(hashed, flags)])
    for place in sorted({*range(len(groups))} - {*hashed}):
        for bucket, had, has in adapter.fetchall(
            unequal_buckets(sides, groups[place]), quote_identifiers=True
        ):
            yield UnequalBucket(bucket, had != has, [place])


@dataclass(frozen=True)
class StoredTable:
    """A stored table is a table in the warehouse, with the time column that its intervals are cut by."""

    adapter: EngineAdapter
    name: exp.Table
    axis: str | None = None
    """The column that its rows are counted and compared along."""
    unit: Unit = Unit.DAY
    time_format: str | None = None
    confused: frozenset[exp.DType] = frozenset()
    """The types whose hash has failed the self-test."""

    @classmethod
    def of(cls, adapter: EngineAdapter, snapshot: Snapshot) -> StoredTable:
        time = snapshot.model.time_column if snapshot.is_incremental_by_time_range else None
        table = exp.to_table(snapshot.table_name())
        axis, time_format = (time.column.name, time.format) if time else (None, None)
        return cls(adapter, table, axis, unit_of(snapshot.node), time_format)

    @cached_property
    def types(self) -> dict[str, exp.DataType]:
        return self.adapter.columns(self.name)

    def count(self, where: exp.Expr | None = None) -> int:
        return int(self._fetch(row_count(self.name, where))[0][0])

    def counts(self, times: Times, where: exp.Expr | None = None, rows: exp.Query | None = None) -> RowCounts:
        """Its rows in these intervals. All of them count as one stretch where it has no time column.

        With `rows`, that query's rows are counted as the table would store them.
        """
        return self._counted(times, self._fetch(self._counting(times, where, rows)))

    def counts_beside(
        self, other: StoredTable, times: Times, rows: exp.Query | None = None
    ) -> tuple[RowCounts, RowCounts]:
        """The `counts` of this table or of `rows`, and those of the other. One query gives both if it can."""
        axes = [table.axis and table.types[table.axis] for table in (self, other)]
        if self.adapter is not other.adapter or axes[0] != axes[1]:
            return self.counts(times, rows=rows), other.counts(times)
        both = self._fetch(numbered([self._counting(times, rows=rows), other._counting(times)]))
        own, others = ([row[1:] for row in both if row[0] == place] for place in (0, 1))
        return self._counted(times, own), other._counted(times, others)

    def _counting(
        self, times: Times, where: exp.Expr | None = None, rows: exp.Query | None = None
    ) -> exp.Select:
        if self.axis is None:
            return row_count(self.name, where)
        tests = [test for test in (self._within(times), where) if test]
        axis, type_, where = self.axis, self.types[self.axis], exp.and_(*tests) if tests else None
        source: exp.Table | exp.Subquery = self.name
        if rows:
            value = exp.cast(exp.column(axis, quoted=True), type_).as_(axis, quoted=True)
            source = exp.select(value).from_(rows.subquery("given")).subquery("stored")
        return counts_by_bucket(self.adapter.dialect, source, axis, type_, self.unit, where)

    def _counted(self, times: Times, answer: Iterable[Sequence[Any]]) -> RowCounts:
        found: dict[Times, int] = {}
        for *bucket, count in answer:
            stretch = self._stretch(bucket[0]) & times if bucket else times
            if count and (stretch or not bucket):
                found[stretch] = found.get(stretch, 0) + int(count)
        return found

    def _fetch(self, query: exp.Query) -> Sequence[tuple[Any, ...]]:
        return self.adapter.fetchall(query, quote_identifiers=True)

    def sizes(self, times: Times, columns: Sequence[str], numbers: Sequence[str]) -> dict[Times, Size]:
        """By interval, for those that have rows."""
        assert self.axis is not None
        dialect, axis = self.adapter.dialect, self.axis
        query = counts_by_bucket(
            dialect, self.name, axis, self.types[axis], self.unit, self._within(times), columns, numbers
        )
        found: dict[Times, Size] = {}
        for value, rows, *figures in self._fetch(query):
            amounts = tuple(float(each or 0) for each in figures[len(columns) :])
            size = Size(rows, tuple(figures[: len(columns)]), amounts)
            if interval := self._stretch(value).aligned(self.unit) & times:
                found[interval] = found[interval] + size if interval in found else size
        return found

    def first_moment(self) -> int:
        """When its rows begin along its time column: the end of time if it has none, the start if unknown."""
        column = exp.column(self.axis or "", quoted=True)
        query = exp.select(exp.Min(this=column), exp.Count(this=column.copy())).from_(self.name.copy())
        ((value, count),) = self._fetch(query)
        # On ClickHouse the least of no dates can be 1970.
        if not count:
            return MAX_TIME
        if isinstance(value, datetime):
            return to_moment(value)
        return self._stretch(value).start

    def obstacle(self, new: StoredTable, pairs: engines.Pairs) -> str | None:
        """Why these columns of the two tables cannot be compared by their hashes."""
        return engines.obstacle(self.adapter.dialect, self.side(ALWAYS), new.side(ALWAYS), pairs)

    def can_compare(self, new: StoredTable, pairs: engines.Pairs) -> bool:
        """Whether `differences` can compare these columns, be it by their values."""
        return not engines.shape_obstacle(self.adapter.dialect, self.side(ALWAYS), new.side(ALWAYS), pairs)

    def differences(self, new: StoredTable, groups: Sequence[engines.Pairs], times: Times) -> list[Times]:
        """For each group of columns, the intervals in which the new table has other tuples than this one."""
        unit = self.unit if self.axis else None
        rows = [
            *unequal(
                self.adapter, Sides(self.adapter.dialect, self.side(times), new.side(times), unit), groups
            )
        ]
        spans = [self._stretch(row.bucket).aligned(self.unit) if self.axis else ALWAYS for row in rows]
        return [
            times & Times.union(span for span, row in zip(spans, rows, strict=True) if place in row.groups)
            for place in range(len(groups))
        ]

    def rows(self, columns: Sequence[str], times: Times = ALWAYS) -> exp.Select:
        names = (exp.column(name, quoted=True) for name in columns)
        return exp.select(*names).from_(self.name.copy()).where(self._within(times))

    def named(self, name: exp.Table) -> StoredTable:
        """Another table with the same time column."""
        return replace(self, name=name)

    def side(self, times: Times) -> engines.ComparedTable:
        return engines.ComparedTable(self.name, self.types, self.axis, self._within(times), self.confused)

    def _within(self, times: Times) -> exp.Expr | None:
        if self.axis not in self.types:
            return None
        return engines.within(self.axis, self.types[self.axis], times, self.time_format)

    def _stretch(self, value: object) -> Times:
        unit = self.unit if self.unit.length else Unit.DAY
        stretch = engines.bucket_times(value, unit, self.time_format)
        if stretch.ranges != ALWAYS.ranges or not self.time_format:
            return stretch
        try:
            moment = to_moment(datetime.strptime(str(value), self.time_format))
        except ValueError:
            return ALWAYS
        return Times.between(moment, moment + 1).aligned(self.unit)
