"""Differences between catalogs, how far they reach, and by which column a source is measured."""

from datetime import datetime

import pytest
from sqlglot import exp

from planner.domain.catalog import Shape
from planner.domain.runs import Pace
from planner.domain.times import DAY, Unit, to_moment
from planner.operations.drift.catalog import differences
from planner.operations.drift.reach import graph_over, traced
from planner.operations.triage.time_axes import time_axes
from tests.sketch import SALES, judged

KEY = '"src"."sales"'


def catalog(columns, key=KEY, revision=None, dialect="duckdb"):
    return {key: Shape(key.replace('"', ""), dialect, columns, revision)}


def graph(models, *catalogs):
    return graph_over(judged(models).impacts.after.models, *catalogs)


def reached(drift):
    return " ".join(sorted(f"{node.model[5:-1]}.{node.column or 'rows'}" for node in drift.reached))


@pytest.mark.parametrize(
    ("old", "new", "messages"),
    [
        ({"a": "INT", "b": "TEXT"}, {"b": "VARCHAR(9)", "a": "INTEGER"}, []),
        ({"a": "DECIMAL"}, {"a": "NUMERIC(18, 3)"}, []),
        ({"a": "UNKNOWN"}, {"a": "INT"}, []),
        ({"a": "INT"}, {"a": "BIGINT"}, ["src.sales.a was widened from INT to BIGINT."]),
        (
            {"a": "DECIMAL(9, 2)"},
            {"a": "DECIMAL(9, 1)"},
            ["src.sales.a changed from DECIMAL(9, 2) to DECIMAL(9, 1)."],
        ),
        (
            {"a": "STRUCT(x INT)"},
            {"a": "STRUCT(x TEXT)"},
            ["src.sales.a changed from STRUCT(x INT) to STRUCT(x TEXT)."],
        ),
        (
            {"a": "INT"},
            {"b": "INT"},
            ["src.sales.a (INT) was dropped, or renamed to b.", "src.sales.b (INT) was added."],
        ),
        ({"a": "INT", "b": "INT"}, None, ["src.sales was dropped."]),
        (None, None, []),
    ],
)
def test_types_compare_by_meaning_and_a_dropped_table_is_one_difference(old, new, messages):
    assert [each.message for each in differences(catalog(old), catalog(new))] == messages


def test_a_release_is_no_drift():
    assert differences(catalog({"a": "INT"}, revision="1"), catalog({}, revision="2")) == []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT id FROM src.sales", ""),
        ("SELECT COUNT(*) AS id FROM src.sales", ""),
        ("WITH s AS (SELECT * FROM src.sales) SELECT id FROM s", ""),
        ("SELECT s.id, o.* FROM src.sales AS s, (SELECT 1 AS n) AS o", ""),
        ("SELECT * FROM src.sales", "a.tax b.tax"),
        ("SELECT s.* EXCLUDE (memo) FROM src.sales AS s", "a.tax b.tax"),
        ("SELECT id FROM (SELECT DISTINCT * FROM src.sales)", "a.id a.rows b.id b.rows c.id c.rows"),
    ],
)
def test_an_addition_is_a_finding_only_where_a_star_takes_it_in(query, expected):
    models = {"a": f"full {query}", "b": "view SELECT * FROM w.a", "c": "full SELECT id FROM w.a"}
    old, new = catalog(SALES), catalog({**SALES, "tax": "INT"})
    (drift,) = traced(graph(models, old), differences(old, new))
    assert (drift.is_finding, reached(drift)) == (bool(expected), expected)


def test_a_column_is_followed_through_a_star_over_a_source_that_nothing_declares():
    models = {"a": "full SELECT * FROM src.other", "b": "full SELECT x + 1 AS z, y FROM w.a"}
    old = catalog({"x": "INT", "y": "INT"}, '"src"."other"') | catalog(
        {"x": "INT", "y": "INT"}, '"w"."a"', "1"
    )
    new = catalog({"y": "INT"}, '"src"."other"') | catalog({"y": "INT"}, '"w"."a"', "1")
    # The table of w.a has followed its source, and is no finding of its own.
    (drift,) = traced(graph(models, old), differences(old, new))
    assert (drift.difference.table, reached(drift)) == ("src.other", "a.x b.z")


NOW = to_moment(datetime(2025, 3, 11, 2))
MIDNIGHT = Unit.DAY.floor(NOW)
OTHER = {"id": "INT", "at": "TIMESTAMP", "ds": "TEXT", "born": "DATE"}


@pytest.mark.parametrize(
    ("model", "columns", "expected"),
    [
        (
            "daily SELECT o.at::DATE AS day FROM src.other AS o WHERE o.at BETWEEN @start_dt AND @end_dt",
            OTHER,
            "at 0",
        ),
        ("keyed SELECT id FROM src.other WHERE ds BETWEEN @start_ds AND @end_ds", OTHER, "ds 0"),
        (
            "daily SELECT s.day FROM src.sales AS s JOIN src.other AS o ON o.born = s.day WHERE s.$BATCH",
            OTHER,
            "born 0",
        ),
        (
            "daily SELECT s.day FROM src.sales AS s JOIN src.other AS o ON o.born = s.day - 1 WHERE s.$BATCH",
            OTHER,
            "born 1",
        ),
        (
            "daily SELECT s.day FROM src.sales AS s JOIN src.other AS o ON o.id = s.id WHERE s.$BATCH",
            {"id": "INT", "born": "DATE"},
            "born 0 last resort",
        ),
        (
            "daily SELECT s.day FROM src.sales AS s JOIN src.other AS o ON o.born <= s.day WHERE s.$BATCH",
            OTHER,
            "at 0 last resort",
        ),
        ("full SELECT COUNT(*) AS n FROM src.other", {"id": "INT", "born": "DATE"}, "born 0 guess"),
        ("full SELECT COUNT(*) AS n FROM src.other", OTHER, "at 0 last resort"),
        ("full SELECT COUNT(*) AS n FROM src.other", {"id": "INT", "name": "TEXT"}, None),
        (
            "full SELECT COUNT(*) AS n FROM src.other",
            {**OTHER, "_loaded_at": "TIMESTAMP"},
            "_loaded_at 0 guess",
        ),
    ],
)
def test_a_source_is_measured_by_the_column_that_picks_the_latest_interval(model, columns, expected):
    other = '"src"."other"'
    live = catalog(SALES) | catalog(columns, other)
    found = graph({"a": model}, live)
    types = {key: shape.types for key, shape in live.items()} | {'"w"."a"': {"n": exp.DataType.build("INT")}}
    order = ['"w"."a"', *found.models['"w"."a"'].parents]
    axis = time_axes(found, order, types, {'"w"."a"': Pace(Unit.DAY, MIDNIGHT, MIDNIGHT)}, {}, NOW).get(other)
    doubt = axis and (" last resort" if axis.is_last_resort else " guess" * axis.is_guess)
    assert (axis and f"{axis.column} {(NOW - axis.end) // DAY}{doubt}") == expected
