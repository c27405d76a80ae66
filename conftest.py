"""The helpers that the examples in the docstrings of `planner.analysis` use."""

from datetime import datetime
from pathlib import Path

import pytest
from sqlglot import exp, parse_one

from planner.analysis.graph import assess
from planner.analysis.sql import Meaning, Slot, Table, analyze
from planner.analysis.sql.time_macros import placeholder
from planner.domain.model import Kind, Logic, Model
from planner.domain.times import Times, Unit, to_datetime, to_moment

TESTS = Path(__file__).parent / "tests"
COLUMNS = {"id": "INT", "day": "DATE", "units": "INT", "price": "INT"}


def meaning_of(sql: str) -> Meaning:
    """The meaning of a DuckDB query, in which every table has the `COLUMNS`. It may use `@end_ds`."""
    slots = {name: Slot(name, exp.DataType.build(type_)) for name, type_ in COLUMNS.items()}
    query = exp.replace_placeholders(parse_one(sql.replace("@end_ds", "?"), "duckdb"), placeholder("end_ds"))
    return analyze(query, lambda key: Table(key, slots), "duckdb")


def model_of(sql: str) -> Model:
    """A FULL model called `m`."""
    logic = Logic(parse_one(sql, "duckdb"))
    return Model("m", "m", Kind.FULL, "duckdb", "duckdb", source=sql, revision=sql, load_logic=lambda: logic)


def days(*dates: str) -> Times:
    starts = (to_moment(datetime.fromisoformat(date)) for date in dates)
    return Times.of((start, Unit.DAY.after(start)) for start in starts)


def dates_of(times: Times) -> list[str]:
    return [f"{to_datetime(start):%Y-%m-%d}" for start, _ in times.aligned(Unit.DAY).intervals(Unit.DAY)]


@pytest.fixture(scope="session", autouse=True)
def example_helpers(doctest_namespace):
    helpers = (assess, dates_of, days, meaning_of, model_of, parse_one)
    doctest_namespace.update({helper.__name__: helper for helper in helpers})


def pytest_ignore_collect(collection_path):
    """`--doctest-modules` would import the tests' helpers and scripts too, and some need other engines."""
    is_helper = collection_path.suffix == ".py" and not collection_path.name.startswith("test_")
    return True if is_helper and collection_path.is_relative_to(TESTS) else None
