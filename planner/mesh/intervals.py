"""Reads SQLMesh's log of written intervals, which tells more than the merged intervals of a snapshot."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from sqlglot import exp
from sqlmesh.core.state_sync import StateSync

from planner.domain.records import TableId
from planner.domain.times import NEVER, Times
from planner.mesh import internals


class Rewrites(NamedTuple):
    certain: Times
    possible: Times
    """The janitor merges the log's rows, and then only says that the table was written to."""


class IntervalLog:
    def __init__(self, state: StateSync) -> None:
        database = internals.state_database(state)
        self._adapter, self._table = database.engine_adapter, database.interval_state.intervals_table

    def knows(self, table: TableId) -> bool:
        return table in self._last_writes

    def last_write(self, table: TableId) -> int:
        return self._last_writes.get(table, 0)

    @cached_property
    def latest_write(self) -> int:
        return max(self._last_writes.values(), default=0)

    def forget(self, table: TableId) -> None:
        """For a table that belongs to no stored snapshot, so that the janitor would never clear its rows."""
        where = exp.and_(exp.column("name").eq(table.model), exp.column("version").eq(table.version))
        self._adapter.delete_from(self._table, where)

    def rewrites(self, table: TableId, since: int) -> Rewrites:
        """The intervals of a table that were written again after `since`."""
        if self._last_writes.get(table, 0) <= since:
            return Rewrites(NEVER, NEVER)
        query = (
            exp.select("start_ts", "end_ts", "created_ts", "is_compacted", "last_altered_ts")
            .from_(self._table)
            .where(exp.column("name").eq(table.model), exp.column("version").eq(table.version))
            .where("NOT is_dev", "NOT is_removed", "NOT is_pending_restatement")
            .order_by("created_ts")
        )
        written = certain = possible = NEVER
        for start, end, created, is_compacted, altered in self._adapter.fetchall(
            query, quote_identifiers=True
        ):
            times = Times.between(start, end)
            if is_compacted and (altered or created) > since:
                possible |= times
            elif not is_compacted and created > since:
                certain |= times & written
            written |= times
        return Rewrites(certain, possible)

    @cached_property
    def _last_writes(self) -> dict[TableId, int]:
        query = (
            exp.select("name", "version", "MAX(created_ts)").from_(self._table).group_by("name", "version")
        )
        rows = self._adapter.fetchall(query, quote_identifiers=True)
        return {TableId(name, version): last for name, version, last in rows}
