"""The databases on which queries are run, and what they return there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from threading import Timer
from time import perf_counter
from typing import Final

import duckdb
import sqlglot
from sqlglot import exp

Schema = dict[str, dict[str, str]]

_MOST_ROWS: Final = 200_000
_SETTINGS: Final = "SET threads = 1; SET memory_limit = '1GB'; SET temp_directory = ''"


@dataclass(frozen=True)
class Result:
    types: Sequence[str]
    rows: Sequence[tuple[object, ...]]
    seconds: float

    def over(self, positions: Iterable[int]) -> object:
        """The types and the bag of rows of some columns. The order of a sum moves a float's last digits."""
        kept = list(positions)
        cells = (
            (f"{v:.9g}" if isinstance(v := row[i], float) else repr(v) for i in kept) for row in self.rows
        )
        return [self.types[i] for i in kept], Counter(map(tuple, cells))

    @property
    def whole(self) -> object:
        return self.over(range(len(self.types)))


class Sample:
    def __init__(self) -> None:
        self.connection = duckdb.connect()
        self.connection.execute(_SETTINGS)

    def run(self, sql: str, seconds: float) -> Result | None:
        """None if DuckDB refuses the query, or it asks for too much."""
        timer, started = Timer(seconds, self.connection.interrupt), perf_counter()
        timer.start()
        try:
            cursor = self.connection.execute(sql)
            types, rows = [str(column[1]) for column in cursor.description], cursor.fetchmany(_MOST_ROWS)
        except duckdb.Error:
            return None
        finally:
            timer.cancel()
        return Result(types, rows, perf_counter() - started) if len(rows) < _MOST_ROWS else None


def of_database(path: Path) -> tuple[Schema, list[Sample]]:
    """Its tables as they are, and again with one cell in 40 set to NULL and one row in 20 twice."""
    clean, damaged = samples = [Sample(), Sample()]
    for sample in samples:
        sample.connection.execute(
            f"ATTACH {exp.Literal.string(str(path)).sql('duckdb')} AS given (READ_ONLY)"
        )
    clean.connection.execute("USE given")
    listing = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE database_name = 'given'"
    schema: Schema = {}
    for table, column, kind in clean.connection.execute(listing).fetchall():
        schema.setdefault(table, {})[column] = kind
    for table, columns in schema.items():
        cells = ", ".join(
            f"IF(hash(rowid * 1000 + {i}) % 40 = 0, NULL, {_quoted(name)}) AS {_quoted(name)}"
            for i, name in enumerate(columns)
        )
        rows = f"SELECT {cells} FROM given.{_quoted(table)}"
        damaged.connection.execute(
            f"CREATE TABLE {_quoted(table)} AS {rows} UNION ALL {rows} WHERE hash(rowid) % 20 = 0"
        )
    return schema, samples


def of_definitions(ddl: str, dialect: str, queries: Sequence[exp.Expr]) -> tuple[Schema, list[Sample]]:
    """Empty tables, and three fillings with NULLs, duplicates and the queries' commonest literals.

    Keys and NOT NULL are left out, since the analysis does not rely on them.
    """
    schema = {
        table.this.this.name.lower(): {
            column.name.lower(): column.args["kind"].sql("duckdb") for column in table.find_all(exp.ColumnDef)
        }
        for table in sqlglot.parse(ddl, dialect=dialect)
        if isinstance(table, exp.Create)
    }
    literals = Counter(literal for query in queries for literal in query.find_all(exp.Literal))
    numbers = [literal.name for literal, _ in literals.most_common() if literal.is_int]
    texts = [literal.sql("duckdb") for literal, _ in literals.most_common() if literal.is_string]
    samples = []
    for size, variety in ((0, 0), (6, 3), (16, 6), (40, 14)):
        chance, sample = Random(size), Sample()
        pool = ["NULL", "-1", *numbers[:variety]], ["NULL", "''", *texts[:variety]]
        for table, columns in schema.items():
            definitions = ", ".join(f"{_quoted(name)} {kind}" for name, kind in columns.items())
            sample.connection.execute(f"CREATE TABLE {_quoted(table)} ({definitions})")
            rows = [
                ", ".join(f"TRY_CAST({chance.choice(pool['TEXT' in k])} AS {k})" for k in columns.values())
                for _ in range(size)
            ]
            if rows:
                sample.connection.execute(
                    f"INSERT INTO {_quoted(table)} VALUES ({'), ('.join(rows + rows[:2])})"
                )
        samples.append(sample)
    return schema, samples


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")
