"""A small DuckDB warehouse with awkward rows, and the catalog that describes it."""

import random
import re
from collections import Counter
from datetime import datetime
from functools import cache

import duckdb
from sqlglot import exp, parse_one
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from planner.analysis.sql import Slot, Table, analyze, as_stored
from planner.analysis.sql.time_macros import placeholder
from planner.domain.times import DAY, Times, to_moment

SCHEMA = {
    "o": "id INT, cid INT, ds DATE, shipped DATE, ts TIMESTAMP, day TEXT, amount DECIMAL(10,2), qty INT, status TEXT, rate DOUBLE, items INT[]",
    "c": "id INT, name TEXT, tier INT",
    "d": "ds DATE, cid INT, cost INT",
    # The catalog does not know this one.
    "u": "cid INT, tag TEXT, w INT, ds DATE",
}
DAYS = [f"2024-01-{day:02}" for day in range(1, 9)]
SAMPLES = {
    "INT": [None, 0, 1, 1, 2, 2, 3],
    "DATE": [None, *DAYS],
    "TIMESTAMP": [
        None,
        *(f"{day} {time}" for day in DAYS for time in ("00:00:00", "12:30:00", "23:59:59.9995")),
    ],
    "TEXT": [None, "", "a", "a", "A", "b"],
    "DECIMAL(10,2)": [None, "-1.25", "0", "1.25", "7.77", "100"],
    "DOUBLE": [None, 0.5, 2.0, -1.5],
    "INT[]": [None, "[]", "[1]", "[1, 2]", "[2, NULL]"],
}
SEEDS = range(4)


def columns_of(table):
    return dict(column.split() for column in SCHEMA[table].split(", "))


def kind(text):
    return exp.DataType.build(text, dialect="duckdb")


TABLES = {
    f'"{table}"': Table(
        table,
        {name: Slot(name, kind(text), iso_date=name == "day") for name, text in columns_of(table).items()},
    )
    for table in "ocd"
}


def parse(sql, dialect="duckdb"):
    """@start_date and the like become the placeholders that stand for them."""
    sql = re.sub(r"@(start|end|execution)_date", r"CAST(@\1_ds AS DATE)", sql)
    sql = re.sub(r"@(start|end|execution)_dt", r"CAST(@\1_tstz AS TIMESTAMP)", sql)
    # Spelled as calls, since importing SQLMesh changes how sqlglot parses a parameter.
    tree = parse_one(re.sub(r"@((?:start|end|execution)_\w+)", r"time_macro('\1')", sql), read=dialect)
    for call in [node for node in tree.find_all(exp.Anonymous) if node.name == "time_macro"]:
        call.replace(placeholder(call.expressions[0].name))
    return normalize_identifiers(tree, dialect=dialect)


def meaning(sql, dialect="duckdb", **views):
    sources = TABLES | {f'"{name}"': view for name, view in views.items()}
    return analyze(parse(sql, dialect), sources.get, dialect)


def stored(sql, **types):
    """As a table whose columns have these types. The others are not cast."""
    found = meaning(sql)
    return as_stored(
        found, {c.name: kind(types[c.name]) if c.name in types else None for c in found.columns}, "duckdb"
    )


def fingerprints(found):
    return found.rows.fingerprint, [column.fingerprint for column in found.columns or ()]


def fill(seed):
    """Seed 0 leaves every table empty, and seed 1 all but the first."""
    connection = duckdb.connect(config={"threads": 1})
    chance = random.Random(seed)
    for table in SCHEMA:
        connection.execute(f"CREATE TABLE {table} ({SCHEMA[table]})")
        if seed > (table != "o"):
            pools = [SAMPLES["DATE" if name == "day" else text] for name, text in columns_of(table).items()]
            rows = [[chance.choice(pool) for pool in pools] for _ in range(40 if table == "o" else 9)]
            cells = (
                ", ".join("NULL" if cell is None else f"'{cell}'" for cell in row) for row in rows + rows[:2]
            )
            connection.execute(f"INSERT INTO {table} VALUES ({'), ('.join(cells)})")
    return connection


warehouse = cache(fill)


def run(sql, connection, start=DAYS[0], end=DAYS[-1]):
    """The column types and the bag of rows."""
    for edge, day, time in (("start", start, "00:00:00"), ("end", end, "23:59:59.999999")):
        sql = sql.replace(f"@{edge}_date", f"DATE '{day}'").replace(f"@{edge}_ds", f"'{day}'")
        sql = sql.replace(f"@{edge}_dt", f"TIMESTAMP '{day} {time}'").replace(
            f"@{edge}_ts", f"'{day} {time}'"
        )
    result = connection.execute(sql)
    types = [str(column[1]) for column in result.description]
    return types, Counter(tuple(map(_hashable, row)) for row in result.fetchall())


def _hashable(value):
    return repr(value) if isinstance(value, list | dict) else value


def days(times):
    """The days of the sample that hold any of these moments, such as "345"."""
    spans = {day[-1]: Times.between(moment(day), moment(day) + DAY) for day in DAYS}
    return "".join(label for label, span in spans.items() if span & times)


def moment(when):
    return to_moment(datetime.fromisoformat(str(when)))


def differing(before, after):
    """The times of the rows that only one of two results has. The time is the first column."""
    rows = (before - after) + (after - before)
    return {moment(row[0]) for row in rows if row[0] is not None}
