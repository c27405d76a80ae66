"""Loads a model file on its own, with no project around it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sqlglot import exp
from sqlglot.schema import MappingSchema
from sqlmesh.core import dialect as d
from sqlmesh.core.model import load_sql_based_model
from sqlmesh.core.model.definition import create_sql_model

from planner.domain.errors import PlannerError
from planner.domain.model import Kind, Model
from planner.mesh.convert.models import convert
from planner.mesh.project.console import Listener
from planner.mesh.project.errors import explained

_NAME = "query"


def load_model_file(
    path: Path, text: str, dialect: str, schema: Mapping[exp.Table, Mapping[str, exp.DataType]]
) -> Model:
    """`text` is a model file, or a bare query that uses macros."""
    try:
        with explained(Listener(lambda _: None)):
            statements = d.parse(text, default_dialect=dialect)
            if statements and isinstance(statements[0], d.Model):
                model = load_sql_based_model(statements, path=path.resolve(), dialect=dialect)
            elif len(statements) == 1:
                model = create_sql_model(
                    _NAME, statements[0], dialect=dialect, kind={"name": "INCREMENTAL_UNMANAGED"}
                )
            else:
                raise PlannerError("It must hold one query, or start with a MODEL block.")
            known = MappingSchema(normalize=False)
            tables = {exp.table_name(table, identify=True): columns for table, columns in schema.items()}
            for key in sorted(tables.keys() & (model.depends_on or set())):
                known.add_table(key, dict(tables[key]), dialect=model.dialect, match_depth=False)
            if not known.empty:
                model.update_schema(known)
            converted = convert(model, model.dialect)
    except PlannerError as error:
        hint = (
            " A project's own macros and variables are only known to `planner plan`."
            if "macro" in str(error).lower()
            else ""
        )
        raise PlannerError(f"{path}: {error}{hint}") from error
    if model.name == _NAME:
        converted = replace(converted, kind=Kind.FULL, settings={})
    return replace(converted, path=str(path), load_text=lambda: text)
