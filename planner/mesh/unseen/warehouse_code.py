"""Reads the warehouse's own views and functions, through which a model can use `before_all`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Final

from sqlglot import exp
from sqlmesh.core.dialect import schema_
from sqlmesh.core.engine_adapter import EngineAdapter

from planner.mesh.project.errors import tolerated
from planner.mesh.unseen.before_all import Definition, leading_to
from planner.mesh.unseen.before_all_sql import Sort, Target

_QUERIES: Final = {
    "duckdb": (
        "SELECT schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal",
        "SELECT schema_name, function_name, macro_definition FROM duckdb_functions() WHERE NOT internal",
    ),
    "postgres": (
        "SELECT schemaname, viewname, definition FROM pg_views "
        "WHERE schemaname NOT IN ('pg_catalog', 'information_schema')",
        "SELECT nspname, proname, pg_get_functiondef(p.oid) FROM pg_proc p "
        "JOIN pg_namespace n ON n.oid = pronamespace "
        "WHERE prokind = 'f' AND nspname NOT IN ('pg_catalog', 'information_schema')",
    ),
}
_STANDARD: Final = (
    "SELECT table_schema, table_name, view_definition FROM {}information_schema.views",
    "SELECT routine_schema, routine_name, routine_definition FROM {}information_schema.routines",
)
_PHYSICAL_TABLE: Final = re.compile(r"\w__\d{4,}(__dev|__temp)?\b")


def code_in_warehouse(
    adapter: EngineAdapter, sources: Collection[exp.Table], defined: Mapping[str, Definition]
) -> list[Definition]:
    """The views and functions that lead to `defined`. A view with hidden code counts as calling all of it."""
    found: dict[Target, str] = {}
    for catalog in [""] if adapter.dialect in _QUERIES else sorted({each.catalog for each in sources}):
        prefix = exp.to_identifier(catalog, quoted=True).sql(adapter.dialect) + "." if catalog else ""
        queries = _QUERIES.get(adapter.dialect) or [query.format(prefix) for query in _STANDARD]
        for sort, query in zip((Sort.TABLE, Sort.FUNCTION), queries, strict=True):
            rows: Sequence[tuple[Any, ...]] | None = None
            with tolerated("read the warehouse's views or functions"):
                rows = adapter.fetchall(query)
            if rows is None and sort is Sort.TABLE:
                rows = list(_views_among(adapter, [each for each in sources if each.catalog == catalog]))
            for schema, name, text in rows or ():
                target = Target(sort, schema.lower(), name.lower())
                found[target] = found.get(target, "") + (text or _calls(defined) * (sort is Sort.TABLE))
    others = [
        Definition(*target, (text,))
        for target, text in found.items()
        if not _PHYSICAL_TABLE.search(f"{target.name} {text}")
        and not any(each.name == target.name and each.is_same(target) for each in defined.values())
    ]
    return leading_to(defined, others)


def _calls(defined: Mapping[str, Definition]) -> str:
    return " ".join(f"{each.name}()" for each in defined.values() if each.sort is not Sort.TABLE)


def _views_among(adapter: EngineAdapter, sources: Collection[exp.Table]) -> Iterator[tuple[str, str, None]]:
    for catalog, schema in sorted({(each.catalog, each.db) for each in sources if each.db}):
        with tolerated("list the warehouse's views"):
            listed = adapter.get_data_objects(schema_(schema, catalog or None, quoted=True))
            yield from ((schema, each.name, None) for each in listed if each.type.is_view)
