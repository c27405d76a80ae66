"""Reads tables and their columns from a file in the format of SQLMesh's `external_models.yaml`."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, ConfigDict
from sqlglot import Dialect, exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from planner.files.yaml import YamlFile, load_yaml, suggest

Columns = dict[str, exp.DataType]


class _ExternalModel(BaseModel):
    # SQLMesh allows any property of a model here, such as a description or audits.
    model_config = ConfigDict(extra="allow")

    name: str
    columns: dict[str, str] | None = None
    dialect: str | None = None
    gateway: str | None = None


def load_schema(path: Path, dialect: str | None) -> dict[exp.Table, Columns]:
    """Each table that lists columns, with its name normalized and quoted and its columns' names normalized.

    An entry with no gateway wins over those for one. Entries for different gateways must agree otherwise.
    """
    file = load_yaml(path)
    if file.data is None:
        return {}
    if not isinstance(file.data, list):
        raise file.error(
            (), "a schema is a list of tables. Start each with `- name:`, and give it `columns:`."
        )

    entries = [(index, file.validate(_ExternalModel, (index,))) for index in range(len(file.data))]
    schema: dict[exp.Table, Columns] = {}
    seen: dict[tuple[str, str | None], int] = {}
    for index, entry in sorted(entries, key=lambda item: item[1].gateway is not None):
        language = _dialect(file, index, entry.dialect or dialect)
        table, columns = _table(file, index, entry, language), _columns(file, index, entry, language)
        if (first := seen.setdefault((table.sql(), entry.gateway), index)) != index:
            listed = f"{entry.name} is already listed on line {file.line((first,))}"
            raise file.error((index,), f"{listed}. Keep one of the two.")
        if not columns or (entry.gateway is not None and (table.sql(), None) in seen):
            continue
        if list(schema.setdefault(table, columns).items()) != list(columns.items()):
            raise file.error(
                (index,),
                f"{entry.name} has other columns for another gateway. Add an entry for it with no gateway.",
            )
    return schema


def _dialect(file: YamlFile, index: int, name: str | None) -> Dialect:
    try:
        return Dialect.get_or_raise(name)
    except ValueError:
        raise file.error((index, "dialect"), f"{name!r} is not a dialect. Use one such as duckdb.") from None


def _table(file: YamlFile, index: int, entry: _ExternalModel, dialect: Dialect) -> exp.Table:
    try:
        table = parse_one(entry.name, dialect=dialect, into=exp.Table)
    except (SqlglotError, RecursionError):
        table = None
    if table is None or table.alias or not table.name:
        message = f"{entry.name!r} is not a table name. Write it as in a query, such as raw.orders."
        raise file.error((index, "name"), message)
    table = normalize_identifiers(table, dialect=dialect)
    for identifier in table.find_all(exp.Identifier):
        identifier.set("quoted", True)
    return table


def _columns(file: YamlFile, index: int, entry: _ExternalModel, dialect: Dialect) -> Columns:
    for key in entry.model_extra or ():
        if entry.columns is None and key != "column_descriptions" and suggest(key, ["columns"]):
            raise file.error((index, key), f"`{key}` is not a known key. Did you mean `columns`?")
    columns: Columns = {}
    for written, type in (entry.columns or {}).items():
        place = (index, "columns", written)
        name = normalize_identifiers(written, dialect=dialect).name
        if name in columns:
            raise file.error(place, f"{entry.name} has the column {name} twice. Keep one of the two.")
        try:
            columns[name] = parse_one(type, dialect=dialect, into=exp.DataType)
        except (SqlglotError, RecursionError):
            message = f"the type of {written}, {type!r}, cannot be read. Write it as in a CAST, such as INT."
            raise file.error(place, message) from None
    return columns
