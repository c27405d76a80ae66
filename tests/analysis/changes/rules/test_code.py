import pytest
from sqlglot import parse_one

from planner.domain.model import Statement


def post(sql):
    return Statement("post", sql, (parse_one(sql, "duckdb"),))


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        ("select a -- the key\nfrom s.t where a > 1 and b > 1", "only formatting or comments differ"),
        ("SELECT x.a FROM s.t AS x WHERE x.a > 1 AND x.b > 1", "only aliases, macros or spelling differ"),
        (
            "WITH c AS (SELECT a FROM s.t WHERE a > 1 AND b > 1) SELECT a FROM c",
            "only the CTEs and subqueries are arranged differently",
        ),
        ("SELECT a FROM s.t WHERE b > 1 AND a > 1", "the query is only written differently"),
    ],
)
def test_an_equivalent_rewrite_says_what_kind_it_is(explain, after, reason):
    (finding,) = explain("SELECT a FROM s.t WHERE a > 1 AND b > 1", after)
    assert (finding.rule, finding.message) == ("equivalent-rewrite", f"The result is the same: {reason}.")


def test_macros_and_variables_are_named_and_located(explain, version):
    text = "SELECT\n@key() AS id\nFROM raw.@{table}"
    old = version(text=text, environment={"macro:key": "a1", "variable:gone": "b2", "code:exp": "c3"})
    new = version(text=text, environment={"macro:key": "d4", "variable:table": "e5", "code:exp": "c3"})
    assert [
        (f.message, f.line, f.old, f.new) for f in explain(old, new) if f.rule != "equivalent-rewrite"
    ] == [
        ("The macro @key changed.", 2, None, None),
        ("The variable gone is no longer used.", None, None, None),
        ("The variable table is now used.", 3, None, None),
    ]


def test_what_was_not_understood_is_named(explain, version):
    old, new = (version(f"SELECT {n} AS n", obstacle="the Python macro @pick") for n in (1, 2))
    messages = {finding.rule: finding.message for finding in explain(old, new)}
    assert "the Python macro @pick" in messages["not-understood"]
    assert "rows-changed" in messages


@pytest.mark.parametrize(
    ("before", "after", "message", "line"),
    [
        ([], ["ANALYZE"], "A post-statement was added, which leaves the data alone.", 2),
        (
            ["ANALYZE", "DELETE FROM t"],
            ["ANALYZE"],
            "A post-statement was removed, and it may change data.",
            None,
        ),
        (
            ["ANALYZE", "DELETE FROM t"],
            ["ANALYZE", "DELETE FROM u"],
            "A post-statement changed, and it may change data.",
            3,
        ),
        (
            ["ANALYZE", "DELETE FROM t"],
            ["DELETE FROM t", "ANALYZE"],
            "A post-statement runs in another order, or another number of times.",
            None,
        ),
    ],
)
def test_a_statement_says_whether_it_can_change_data(explain, version, before, after, message, line):
    old, new = (
        version(statements=tuple(map(post, sqls)), text=";\n".join(["SELECT id FROM raw.orders", *sqls]))
        for sqls in (before, after)
    )
    assert [(f.message, f.line) for f in explain(old, new) if f.rule == "statement-changed"] == [
        (message, line)
    ]


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("SET s3_secret_access_key = 'it''s hidden'", "SET s3_secret_access_key = '...'"),
        ("/* don't */ SET a = '\\', b = $$hidden$$", "SET a = '...', b = '...'"),
        ("CREATE SECRET (TYPE s3, SECRET 'hidden')", "CREATE SECRET (TYPE s3, SECRET '...')"),
        ("SET a = 'hidden", "..."),
        ("DELETE FROM t WHERE status = 'void'", "DELETE FROM t WHERE status = 'void'"),
    ],
)
def test_a_credential_in_a_statement_is_not_shown(explain, version, sql, shown):
    found = explain(version(), version(statements=(Statement("pre", sql),)))
    assert [f.new for f in found if f.rule == "statement-changed"] == [shown]
