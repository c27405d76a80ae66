"""A plain SQL file runs as it is written, so `diff` must see what sqlglot's tree leaves out."""

import pytest

import planner
from planner.analysis.sql import analyzer as analysis
from tests.analysis.sql.warehouse import run, warehouse

DOC = """(SELECT '{"a": {"b": 1}, "a.b": 2, "A": 3}'::JSON AS doc)"""


@pytest.fixture
def diff(tmp_path):
    def classify(old, new, dialect="duckdb"):
        for name, sql in (("old.sql", old), ("new.sql", new)):
            (tmp_path / name).write_text(sql)
        return planner.diff(tmp_path / "old.sql", tmp_path / "new.sql", dialect=dialect)

    return classify


@pytest.mark.parametrize(
    ("query", "old", "new"),
    [
        ("SELECT ds + INTERVAL $ AS x FROM o", "'1.5' HOUR", "'1.5 hour'"),
        ("SELECT ds + INTERVAL $ AS x FROM o", "'1 day'", "'1 day ago'"),
        ("SELECT ds + INTERVAL $ AS x, id + qty % 2 AS y FROM o", "'1.5' HOUR", "'1.5 hour'"),
        ("SELECT ds + INTERVAL $ AS x FROM o USING SAMPLE 100%", "'1.5' HOUR", "'1.5 hour'"),
        ("SELECT to_json({'$': id}) AS x FROM o", "orderId", "orderID"),
        ("SELECT to_json(struct_pack($ := id)) AS x FROM o", "orderId", "orderid"),
        ("SELECT to_json(ROW(id)::STRUCT($ INT)) AS x FROM o", "orderId", "orderid"),
        ("SELECT to_json(r) AS x FROM (SELECT id AS $ FROM o) AS r", "orderId", "orderid"),
        ("SELECT to_json(struct_pack(k)) AS x FROM (SELECT id AS $ FROM o)", "K", "k"),
        ("SELECT * FROM (SELECT id AS $ FROM o) UNPIVOT (v FOR n IN (k))", "K", "k"),
        ("SELECT UPPER(alias($)) AS x FROM (SELECT id AS $ FROM o)", "a", "b"),
        ("SELECT MAP {k: 1} AS x FROM (SELECT COALESCE($, 9) AS k FROM c)", "id", "tier"),
        (f"SELECT (doc).$ AS x FROM {DOC}", "a", "A"),
        (f"SELECT doc -> '$' AS x FROM {DOC}", "a.b", "$.a.b"),
        (f"SELECT doc -> '$' AS x FROM {DOC}", "$.b", "$..b"),
        ("SELECT list_reverse_sort(items$) AS x FROM o", "", ", 'NULLS FIRST'"),
    ],
)
def test_spellings_that_give_other_rows_are_not_equivalent(diff, query, old, new):
    old, new = query.replace("$", old), query.replace("$", new)
    assert run(old, warehouse(2)) != run(new, warehouse(2))
    assert diff(old, new).category in ("breaking", "column_level")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SELECT ds + INTERVAL 2 DAY AS x FROM o", "SELECT ds + INTERVAL '2 day' AS x FROM o"),
        ("SELECT DATE_TRUNC('month', ds) AS x FROM o", "SELECT date_trunc('MONTH', DS) AS x FROM o"),
        ("SELECT {'Id': id} AS x FROM o", "SELECT struct_pack(Id := ID) AS x FROM O"),
        (f"SELECT UPPER((doc) ->> '$.a.b') AS x FROM {DOC}", f"SELECT UPPER(k) AS x FROM (SELECT doc ->> '$.a.b' AS k FROM {DOC})"),
    ],
)  # fmt: skip
def test_spellings_of_one_thing_stay_equivalent(diff, old, new):
    assert run(old, warehouse(2)) == run(new, warehouse(2))
    assert diff(old, new).action == "reuse"


def test_a_call_on_which_the_parser_fails_is_compared_as_text(diff):
    old, new = (f"SELECT VAR_MAP({name}) AS x FROM o" for name in ("id", "qty"))
    assert (diff(old, new).action, diff(old, old).action) == ("rebuild", "reuse")


def test_any_error_in_the_analysis_makes_the_query_not_understood(diff, monkeypatch):
    monkeypatch.setattr(analysis, "read", lambda *_: 1 / 0)
    report = diff("SELECT id FROM o", "SELECT o.id FROM o")
    assert report.action == "rebuild"
    assert "syntax of an unexpected form" in report.model_dump_json()
