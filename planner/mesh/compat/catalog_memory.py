"""Spares a warehouse the questions about its catalog that it has just answered.

A copy, each audit and each check all ask for a table's columns, and every answer is a round trip.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Final

from sqlglot import exp
from sqlglot.helper import ensure_list
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.engine_adapter.mixins import GetCurrentCatalogFromFunctionMixin

from planner.mesh.compat.patching import patched

_Columns = dict[str, exp.DataType]

_ABOUT_ROWS: Final = (exp.Query, exp.Insert, exp.Delete, exp.Update, exp.Merge, exp.Describe, exp.Comment)
_ABOUT_TABLES: Final = (exp.Create, exp.Drop, exp.Alter)


@contextmanager
def columns_remembered(adapters: Iterable[EngineAdapter], tables: Iterable[str]) -> Iterator[None]:
    """Only of these tables, which nothing but the adapters' own statements may change meanwhile."""
    memory = _Memory({_parts(exp.to_table(name)) for name in tables})
    with ExitStack() as patches:
        for adapter in adapters:
            patches.enter_context(patched(adapter, "execute", memory.watching(adapter.execute)))
            patches.enter_context(patched(adapter, "columns", memory.columns(adapter.columns)))
        yield


@contextmanager
def current_catalog_remembered(adapters: Iterable[EngineAdapter]) -> Iterator[None]:
    """On Trino, SQLMesh asks for it again with each view."""
    memory = _Memory(())
    with ExitStack() as patches:
        for adapter in adapters:
            # Other adapters know it without a query, and can change it without one.
            if type(adapter).get_current_catalog is GetCurrentCatalogFromFunctionMixin.get_current_catalog:
                current = memory.catalog(adapter.get_current_catalog)
                patches.enter_context(patched(adapter, "execute", memory.watching(adapter.execute)))
                patches.enter_context(patched(adapter, "get_current_catalog", current))
        yield


class _Memory:
    """A question takes its place before it is sent, so an answer that a statement overtakes is not kept."""

    def __init__(self, allowed: Collection[tuple[str, ...]]) -> None:
        self._allowed = allowed
        self._forget_all()

    def columns(self, read: Callable[..., _Columns]) -> Callable[..., _Columns]:
        def remembered(table_name: str | exp.Table, *given: Any, **named: Any) -> _Columns:
            table = exp.to_table(table_name)
            if given or named or _parts(table) not in self._allowed:
                return read(table_name, *given, **named)
            known = self._tables.setdefault(table.name.casefold(), {})
            if (question := (read, _parts(table))) not in known:
                known[question] = read(table_name)
            return {name: type_.copy() for name, type_ in known[question].items()}

        return remembered

    def catalog(self, read: Callable[[], str | None]) -> Callable[[], str | None]:
        def remembered() -> str | None:
            # Each thread has a connection of its own.
            known = vars(self._threads).setdefault("catalogs", {})
            if read not in known:
                known[read] = read()
            name: str | None = known[read]
            return name

        return remembered

    def watching(self, execute: Callable[..., None]) -> Callable[..., None]:
        def watched(expressions: Any, *given: Any, **named: Any) -> None:
            try:
                execute(expressions, *given, **named)
            except BaseException:
                # The transaction is about to be rolled back, with any change that it has made.
                self._forget_all()
                raise
            for statement in ensure_list(expressions):
                self._forget_after(statement)

        return watched

    def _forget_after(self, statement: object) -> None:
        if isinstance(statement, _ABOUT_TABLES) and statement.text("kind").upper() in ("TABLE", "VIEW"):
            # Any other table that it names, such as the new name in a RENAME, goes too.
            for table in statement.find_all(exp.Table):
                self._tables.pop(table.name.casefold(), None)
        elif not isinstance(statement, _ABOUT_ROWS) or statement.args.get("into"):
            self._forget_all()

    def _forget_all(self) -> None:
        self._tables: dict[str, dict[object, _Columns]] = {}
        self._threads = threading.local()


def _parts(table: exp.Table) -> tuple[str, ...]:
    return tuple(part.name for part in table.parts)
