"""Lets SQLMesh count the rows that DuckDB writes, as it does for other engines."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from sqlmesh.core.engine_adapter import DuckDBEngineAdapter


@contextmanager
def counting_on_duckdb() -> Iterator[None]:
    """DuckDB gives the count as a statement's result, where SQLMesh looks for the cursor's `rowcount`."""

    def record(adapter: DuckDBEngineAdapter, sql: str, *_: Any) -> None:
        tracker, described = adapter._query_execution_tracker, adapter.cursor.description
        if tracker and described and [column[0] for column in described] == ["Count"]:
            row = adapter.cursor.fetchone()
            tracker.record_execution(sql, row[0] if row else None, None)

    # On the class, since SQLMesh copies its adapters for each run.
    with patch.multiple(
        DuckDBEngineAdapter, SUPPORTS_QUERY_EXECUTION_TRACKING=True, _record_execution_stats=record
    ):
        yield
