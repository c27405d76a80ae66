"""Large queries. Their time is measured by benchmarks/sizes.py, whose shapes these are."""

import sys

import pytest

import planner
from benchmarks.sizes import AFTER, BEFORE, SHAPES
from planner.analysis.backfill import Backfill, Options
from planner.analysis.graph import assess
from planner.analysis.sql import batch_dependence, difference, formula, reaches
from planner.analysis.sql.time import regions
from planner.domain.model import Kind, Logic, Model
from planner.domain.times import MAX_TIME, Times, Unit
from tests.analysis.sql.warehouse import TABLES, meaning, moment, parse, stored


def versions(shape, size=None):
    full, query = SHAPES[shape]
    text = query(size or full).replace("src.t", "o")
    return text, text.replace(BEFORE, AFTER, 1)


@pytest.mark.parametrize("shape", ["ctes-column-twice", "ctes-squared", "ctes-grouped", "sum"])
def test_a_dated_edit_is_followed_through_a_query_that_is_deeper_than_the_stack(shape):
    frames = sys.getrecursionlimit()
    old, new = map(meaning, versions(shape))
    found = difference(old, new, {column.name: column.name for column in new.columns}, "ds", "duckdb")
    assert Times.union(found.columns.values()) == Times.between(moment("2024-01-09"), MAX_TIME)
    assert batch_dependence(new, "ds", Unit.DAY, "duckdb") is None
    assert list(reaches(new, "ds", "duckdb")["o"]) == ["ds"]
    assert sys.getrecursionlimit() == frames


def test_past_the_limit_on_work_a_model_is_rebuilt_with_the_reason(monkeypatch):
    source = Model(
        '"o"', "o", Kind.EXTERNAL, columns={n: slot.type for n, slot in TABLES['"o"'].columns.items()}
    )

    def project(sql):
        logic = Logic(parse(sql), parse(sql))
        model = Model(
            "m", "m", Kind.TIME_RANGE, "duckdb", "duckdb", frozenset({source.key}), source=sql, revision=sql,
            time_column="ds", load_logic=lambda: logic,
        )  # fmt: skip
        return {source.key: source, "m": model}

    def recipe():
        return Backfill(assess(*map(project, versions("ctes", 20)), ["m"]), Options()).recipes["m"]

    assert recipe().action == "patch"
    monkeypatch.setattr(regions, "_MOST_WORK", 50)
    assert recipe().reason == "Its query is too large to work out which intervals the edit reaches."
    assert recipe().action == "rebuild"


@pytest.mark.parametrize(("terms", "is_derived"), [(60, True), (250, False)])
def test_a_formula_is_never_too_deep_to_be_written(terms, is_derived):
    new = stored(f"SELECT qty, {' - '.join(['qty'] * terms)} AS x FROM o")
    found = formula(stored("SELECT qty FROM o"), new, "x", "duckdb")
    assert bool(found and found.sql("duckdb")) == is_derived


def test_a_query_too_deep_to_parse_is_compared_as_text(tmp_path):
    old, new = tmp_path / "old.sql", tmp_path / "new.sql"
    for path, text in zip((old, new), versions("nested-subqueries", 500), strict=True):
        path.write_text(text.replace("@", ""))
    report = planner.diff(old, new)
    assert report.action == "rebuild"
    assert "nesting that is too deep" in report.model_dump_json()
    assert planner.diff(old, old).action == "reuse"
