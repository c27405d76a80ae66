"""Reads the sizes of stored tables, from which a plan's time is estimated where no apply has measured it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Final

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.snapshot import Snapshot

from planner.documents.intervals import count
from planner.domain.records import TableSize
from planner.engines.row_counts import catalog_row_count, numbered, row_count
from planner.mesh.plan.analysis import PlanAnalysis
from planner.mesh.project.errors import tolerated
from planner.mesh.state.tables import stored, upstream

_TABLES_AT_ONCE: Final = 25
"""Trino takes a stage for each table of a query, and warns from 50 on."""


class TableSizes:
    """Counts each of SQLMesh's tables at most once. Views and sources are never counted."""

    def __init__(self) -> None:
        self._rows: dict[str, int | None] = {}

    def of(self, analysis: PlanAnalysis, names: Collection[str]) -> dict[str, TableSize]:
        """By name, for the models that have a stored table or read one."""
        held = {
            key: table for key, snapshot in analysis.snapshots.items() if (table := _held(analysis, snapshot))
        }
        reads = {
            key: [key, *upstream(snapshot, analysis.snapshots, lambda parent: parent.name not in held)]
            for key, snapshot in analysis.snapshots.items()
            if snapshot.node.name in names
        }
        rows = self._counted(
            analysis, {key: held[key] for keys in reads.values() for key in keys if key in held}
        )
        found, models = {}, analysis.backfill.impacts.after.models
        for key, keys in reads.items():
            if known := [rows[each] for each in keys if each in rows]:
                intervals = count(models[key], stored(held[key])) if key in held else 0
                found[models[key].name] = TableSize(rows.get(key), max(known), intervals)
        return found

    def _counted(self, analysis: PlanAnalysis, tables: Mapping[str, Snapshot]) -> dict[str, int]:
        """By key, for the tables that can be read."""
        names = {key: snapshot.table_name() for key, snapshot in tables.items()}
        by_gateway: dict[str | None, dict[str, exp.Table]] = {}
        for key, snapshot in tables.items():
            if names[key] not in self._rows:
                self._rows[names[key]] = None
                by_gateway.setdefault(snapshot.model_gateway, {})[names[key]] = exp.to_table(names[key])
        for gateway, unknown in by_gateway.items():
            with tolerated("count the rows of tables"):
                self._rows |= _count(
                    analysis.project.context.snapshot_evaluator.get_adapter(gateway), unknown
                )
        return {key: rows for key, name in names.items() if (rows := self._rows[name]) is not None}


def _held(analysis: PlanAnalysis, snapshot: Snapshot) -> Snapshot | None:
    versions = (analysis.predecessor(snapshot.name), snapshot)
    return next((each for each in versions if each and each.intervals and each.is_materialized), None)


def _count(adapter: EngineAdapter, tables: Mapping[str, exp.Table]) -> dict[str, int]:
    estimates = ((name, catalog_row_count(adapter.dialect, table)) for name, table in tables.items())
    noted = _answers(adapter, ((name, query) for name, query in estimates if query))
    rest = ((name, row_count(table)) for name, table in tables.items() if noted.get(name, 0) <= 0)
    return {name: rows for name, rows in noted.items() if rows > 0} | _answers(adapter, rest)


def _answers(
    adapter: EngineAdapter, queries: Iterable[tuple[str, exp.Select]], at_once: int = _TABLES_AT_ONCE
) -> dict[str, int]:
    """The number that each query gives. One that fails has none."""
    found, pending = dict[str, int](), list(queries)
    for batch in (pending[start : start + at_once] for start in range(0, len(pending), at_once)):
        with tolerated("count the rows of tables"):
            rows = adapter.fetchall(numbered([query for _, query in batch]), quote_identifiers=True)
            found |= {batch[place][0]: int(value) for place, value in rows}
            continue
        found |= _answers(adapter, batch, 1) if len(batch) > 1 else {}
    return found
