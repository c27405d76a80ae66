"""What a reader of production sees, and what plain DuckDB says that it should be."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, time, timedelta

import duckdb

from tests.sequences.project import Kind
from tests.sequences.sources import CREATE


@dataclass(frozen=True)
class Table:
    columns: tuple[tuple[str, str], ...]
    """The names and types."""
    rows: tuple[dict, ...]
    """In a fixed order. A value is filed under its column's identity, so a rename does not move it."""

    def counted(self, identities):
        return Counter(tuple(row.get(identity) for identity in identities) for row in self.rows)


def read_tables(connection, project):
    """Each model's table by name. One that cannot be read has no columns."""
    return {model.name: _table(connection, model, f"FROM {model.table}") for model in project.models}


def recompute(connection, project, now):
    """For each model, what its query gives on the tables that are served beside it.

    Where all models equal these, production equals a build from scratch, by induction from the sources down.
    """
    return {
        model.name: _table(connection, model, _whole_query(project, model, now)) for model in project.models
    }


def from_scratch(projects, moves, now):
    """The tables of each project, built by DuckDB alone on the sources as these statements leave them."""
    with closing(duckdb.connect(config={"threads": 1})) as connection:
        connection.execute(";".join([CREATE, *moves, "CREATE SCHEMA w"]))
        built = []
        for project in projects:
            for model in project.models:
                _build(connection, project, model, now)
            built.append(read_tables(connection, project))
        return built


def _build(connection, project, model, now):
    create = f"CREATE OR REPLACE TABLE {model.table} AS "
    if model.kind is Kind.SELF_READING:
        # Only its keys and times are wanted, and those do not depend on its own past.
        connection.execute(f"{create}SELECT NULL::DATE AS t, 0 AS k, 0 AS {model.columns[0].name} LIMIT 0")
    connection.execute(create + _whole_query(project, model, now))


def _whole_query(project, model, now):
    start, end = datetime.combine(model.start, time()), datetime.combine(now.date(), time())
    if model.grain == "hour":
        end = end.replace(hour=now.hour)
    elif model.grain == "month":
        end = end.replace(day=1)
    query = project.query(model)
    if model.kind is not Kind.SNAPSHOT:
        return _for_batch(query, start, end)
    days = [start + timedelta(n) for n in range((end - start).days)]
    return " UNION ALL ".join(f"({_for_batch(query, day, day + timedelta(1))})" for day in days)


def _for_batch(query, start, end):
    bounds = {"start": start, "end": end - timedelta(microseconds=1)}
    spellings = {"date": "CAST('{:%F}' AS DATE)", "ds": "'{:%F}'", "ts": "'{}'"}
    return re.sub(r"@(start|end)_(\w+)", lambda macro: spellings[macro[2]].format(bounds[macro[1]]), query)


def _table(connection, model, query):
    try:
        result = connection.execute(query)
    except (duckdb.CatalogException, duckdb.BinderException):
        return Table((), ())
    columns = tuple((name, str(kind)) for name, kind, *_ in result.description)
    identities = {column.name: column.identity for column in model.columns}
    names = [identities.get(name, name) for name, _ in columns]
    return Table(
        columns, tuple(dict(zip(names, row, strict=True)) for row in sorted(result.fetchall(), key=repr))
    )
