"""Corrects SQLMesh's count of the rows that a batch writes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final

from sqlmesh.core.engine_adapter import DuckDBEngineAdapter
from sqlmesh.core.snapshot.execution_tracker import QueryExecutionTracker

from planner.mesh.compat.patching import patched

_STAGING: Final = re.compile(r"(/\*.*?\*/\s*)?CREATE (\w+ )*TABLE (IF NOT EXISTS )?\S*__temp_")


@contextmanager
def counting_rows() -> Iterator[None]:
    """Patches the classes, since SQLMesh makes new adapters and a new tracker for each run."""
    add = QueryExecutionTracker.record_execution

    def add_once(tracker: QueryExecutionTracker, sql: str, *counts: int | None) -> None:
        # Without a MERGE, rows pass through a temporary table, and would count twice.
        if not _STAGING.match(sql):
            add(tracker, sql, *counts)

    with (
        patched(QueryExecutionTracker, "record_execution", add_once),
        patched(DuckDBEngineAdapter, "SUPPORTS_QUERY_EXECUTION_TRACKING", True),
        patched(DuckDBEngineAdapter, "_record_execution_stats", _record_on_duckdb),
    ):
        yield


def _record_on_duckdb(adapter: DuckDBEngineAdapter, sql: str, *_: Any) -> None:
    """DuckDB gives the count as a statement's result, where SQLMesh looks for the cursor's `rowcount`."""
    tracker, columns = adapter._query_execution_tracker, adapter.cursor.description or ()
    if tracker and [column[0] for column in columns] == ["Count"]:
        row = adapter.cursor.fetchone()
        tracker.record_execution(sql, row[0] if row else None, None)
