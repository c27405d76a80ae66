"""The state database, for the planner's own records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.utils.migration import blob_text_type, index_text_type


class AdapterDatabase:
    """The `Database` that keeps the planner's records, reached through SQLMesh's engine adapter."""

    def __init__(self, adapter: EngineAdapter) -> None:
        self._adapter, self._is_in_transaction = adapter, False

    def has_table(self, table: exp.Table) -> bool:
        return self._adapter.table_exists(table)

    def create_table(self, table: exp.Table, columns: Mapping[str, str]) -> None:
        dialect = self._adapter.dialect
        types = {"text": index_text_type(dialect), "long_text": blob_text_type(dialect), "bigint": "bigint"}
        self._adapter.create_schema(table.db)
        self._adapter.create_state_table(
            table.sql(), {name: exp.DataType.build(types[type_]) for name, type_ in columns.items()}
        )

    def fetch(self, query: exp.Query) -> Sequence[tuple[Any, ...]]:
        return self._adapter.fetchall(query, quote_identifiers=True)

    def execute(self, statement: exp.Expr) -> None:
        self._adapter.execute(statement)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._is_in_transaction or self._adapter.dialect != "duckdb":
            with self._adapter.transaction():
                yield
            return
        # SQLMesh opens none on DuckDB, although it has them.
        cursor = self._adapter.cursor
        cursor.begin()
        self._is_in_transaction = True
        try:
            yield
        except BaseException:
            cursor.rollback()
            raise
        else:
            cursor.commit()
        finally:
            self._is_in_transaction = False
