"""`diff` classifies the difference between two SQL files, and needs no project."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError

from planner.analysis.backfill import Backfill, Options, Task
from planner.analysis.graph import assess
from planner.analysis.sql import TOO_DEEP, parse_as_written, table_key
from planner.documents.plan import DiffReport
from planner.domain.errors import PlannerError
from planner.domain.model import Kind, Logic, Model
from planner.domain.verdicts import Category
from planner.files.external_models import load_schema
from planner.files.text import read_text
from planner.planning.report.entries import model_entry

Schema = Mapping[exp.Table, Mapping[str, exp.DataType]]

_NOT_CODE = re.compile(r"""--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|"[^"]*"|`[^`]*`""", re.S)
_SQLMESH = re.compile(r"\A\s*MODEL\s*\(|@[\w{]|\bJINJA_QUERY_BEGIN\b", re.I)


def diff(
    old: str | PathLike[str],
    new: str | PathLike[str],
    *,
    dialect: str = "duckdb",
    schema: str | PathLike[str] | None = None,
) -> DiffReport:
    """Each file holds a query or a SQLMesh model. `schema` is in the format of `external_models.yaml`."""
    try:
        Dialect.get_or_raise(dialect)
    except ValueError as error:
        raise PlannerError(
            f"{error} Pass a dialect that sqlglot knows, such as duckdb or postgres."
        ) from None
    tables = load_schema(Path(schema), dialect) if schema else {}
    texts = {path: read_text(path) for path in (Path(old), Path(new))}
    uses_sqlmesh = any(_SQLMESH.search(_NOT_CODE.sub(" ", text)) for text in texts.values())
    before, after = (
        _load(Path(path), texts[Path(path)], dialect, tables, uses_sqlmesh) for path in (old, new)
    )
    before = replace(before, key=after.key, name=before.name if uses_sqlmesh else after.name)

    sources = {
        model.key: model for table, columns in tables.items() if (model := _source(table, columns, dialect))
    }
    impacts = assess({**sources, after.key: before}, {**sources, after.key: after}, [after.key])
    entry = model_entry(impacts.by_key[after.key], Backfill(impacts, Options()), Task())
    if entry.category is Category.UNAFFECTED:
        entry = entry.model_copy(update={"category": Category.EQUIVALENT, "edited": True})
    return DiffReport(**dict(entry))


def _load(path: Path, text: str, dialect: str, schema: Schema, uses_sqlmesh: bool) -> Model:
    if uses_sqlmesh:
        from planner.mesh.offline.model_file import load_model_file

        return load_model_file(path, text, dialect, schema)
    try:
        query = _parse(path, text, dialect)
    except PlannerError:
        raise
    except Exception as error:
        # sqlglot's parser fails in its own code on some calls. The two files are then compared as text.
        obstacle = TOO_DEEP if isinstance(error, RecursionError) else "syntax that sqlglot cannot read"
        logic, tables = Logic(obstacle=obstacle), []
    else:
        ctes = {cte.alias for cte in query.find_all(exp.CTE)}
        logic = Logic(query, query)
        tables = [t for t in query.find_all(exp.Table) if t.name and (t.db or t.name not in ctes)]
    return Model(
        key="\0query",
        name=path.stem,
        dialect=dialect,
        engine=dialect,
        parents=frozenset(map(table_key, tables)),
        source=text,
        revision=text,
        path=str(path),
        load_text=lambda: text,
        load_logic=lambda: logic,
    )


def _parse(path: Path, text: str, dialect: str) -> exp.Query:
    try:
        statements = parse_as_written(text, dialect)
    except ParseError as error:
        fault = error.errors[0] if error.errors else {}
        place = f"{path}:{fault['line']}" if fault.get("line") else str(path)
        near = f" near {fault['highlight']}" if fault.get("highlight") else ""
        raise PlannerError(
            f"{place}: This is not valid {dialect} SQL{near}. Fix it, or pass --dialect."
        ) from None
    except SqlglotError as error:
        raise PlannerError(f"{path}: This cannot be read as {dialect} SQL: {error}") from None
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise PlannerError(f"{path} must hold one SELECT query, or a SQLMesh model.")
    return statements[0]


def _source(table: exp.Table, columns: Mapping[str, exp.DataType], dialect: str) -> Model:
    return Model(
        table_key(table), exp.table_name(table), Kind.EXTERNAL, dialect, dialect, columns=dict(columns)
    )
