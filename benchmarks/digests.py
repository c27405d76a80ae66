"""Compares two warehouses inside DuckDB, with no code of the planner's."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import duckdb

DATABASE = "warehouse.duckdb"

# hash() confuses ordinary values of other types, such as 0 and -0.01 as DECIMAL(38, 2). Those go in as text.
HASHED_AS_STORED = re.compile(r"BOOLEAN|INTEGER|BIGINT|DATE|TIMESTAMP|VARCHAR|DECIMAL\((\d|1[0-8]),\d+\)")


@dataclass(frozen=True)
class Digest:
    columns: tuple[tuple[str, str], ...]
    rows: int
    sums: tuple[int | None, ...]


Production = dict[str, Digest]


def read_production(project: Path, schema: str) -> Production:
    with duckdb.connect(project / DATABASE, read_only=True) as connection:
        listing = "SELECT table_name FROM information_schema.tables WHERE table_schema = ?"
        names = [name for (name,) in connection.execute(listing, [schema]).fetchall()]
        if not names:
            raise LookupError(f"{project / DATABASE} has no models in the schema {schema}.")
        return {f"{schema}.{name}": _digest(connection, f"{_quote(schema)}.{_quote(name)}") for name in names}


def differing(one: Production, other: Production) -> list[str]:
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))


def _digest(connection: duckdb.DuckDBPyConnection, table: str) -> Digest:
    """Two exact sums of 64-bit row hashes, over the columns forwards and backwards.

    A sum counts duplicates and ignores the rows' order. The outer hash keeps values that trade places
    between rows from cancelling out.
    """
    columns = tuple((name, kind) for name, kind, *_ in connection.execute(f"DESCRIBE {table}").fetchall())
    values = [_quote(name) + ("" if HASHED_AS_STORED.fullmatch(kind) else "::TEXT") for name, kind in columns]
    forwards, backwards = ", ".join(values), ", ".join(reversed(values))
    query = f"SELECT count(*), sum(hash(hash(1, {forwards}))), sum(hash(hash(2, {backwards}))) FROM {table}"
    rows, *sums = connection.execute(query).fetchall()[0]
    return Digest(columns, rows, tuple(sums))


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
