import pytest

from planner.analysis.changes.edit import Edit
from planner.analysis.changes.rules import findings
from planner.domain.model import Kind, Setting


@pytest.mark.parametrize(
    ("before", "after", "rule", "old", "new", "line"),
    [
        (
            "SELECT a FROM s.t WHERE a > 1",
            "SELECT a FROM s.t\nWHERE a > 1\nAND b > 2",
            "filter-changed",
            "WHERE a > 1",
            "WHERE a > 1 AND b > 2",
            3,
        ),
        ("SELECT a FROM s.t", "SELECT a FROM s.t\nWHERE a > 1", "filter-changed", None, "WHERE a > 1", 2),
        ("SELECT a FROM s.t WHERE a > 1", "SELECT a FROM s.t", "filter-changed", "WHERE a > 1", None, None),
        (
            "WITH c AS (SELECT a, b FROM s.t WHERE a > 1) SELECT a FROM c WHERE b = 1",
            "WITH c AS (SELECT a, b FROM s.t\nWHERE a > 2)\nSELECT a FROM c AS d WHERE 1 = d.b",
            "filter-changed",
            "WHERE a > 1",
            "WHERE a > 2",
            2,
        ),
        (
            "WITH c AS (SELECT a, b + 1 AS y FROM s.t) SELECT a FROM c WHERE y > 0",
            "WITH c AS (SELECT a,\nb + 2 AS y FROM s.t)\nSELECT a FROM c WHERE y > 0",
            "filter-changed",
            "b + 1",
            "b + 2",
            2,
        ),
        (
            "SELECT 1 AS n FROM s.t WHERE a > 1",
            "SELECT 1 AS n\nFROM s.u WHERE a > 1",
            "source-changed",
            "s.t",
            "s.u",
            2,
        ),
        (
            "SELECT t.a FROM s.t JOIN s.u ON t.k = u.k",
            "SELECT t.a FROM s.t\nLEFT JOIN s.u ON t.k = u.k",
            "join-changed",
            "JOIN s.u ON t.k = u.k",
            "LEFT JOIN s.u ON t.k = u.k",
            2,
        ),
        (
            "SELECT t.a FROM s.t JOIN s.u ON t.k = u.k",
            "SELECT t.a FROM s.t JOIN s.u ON t.k = u.k\nAND u.b > 1",
            "join-changed",
            "JOIN s.u ON t.k = u.k",
            "JOIN s.u ON t.k = u.k AND u.b > 1",
            2,
        ),
        (
            "SELECT t.a FROM s.t JOIN s.u ON t.k = u.k",
            "SELECT t.a FROM s.t JOIN s.u ON t.k = u.k\nWHERE t.b > u.b",
            "filter-changed",
            None,
            "WHERE t.b > u.b",
            2,
        ),
        (
            "SELECT a FROM s.t GROUP BY 1",
            "SELECT a FROM s.t\nGROUP BY 1, b",
            "grouping-changed",
            "GROUP BY a",
            "GROUP BY a, b",
            2,
        ),
        (
            "SELECT a, SUM(n) AS n FROM s.t GROUP BY ALL",
            "SELECT a, SUM(n) AS n, b FROM s.t\nGROUP BY ALL",
            "grouping-changed",
            "GROUP BY a",
            "GROUP BY a, b",
            2,
        ),
        (
            "SELECT a FROM s.t GROUP BY a",
            "SELECT a FROM s.t GROUP BY a\nHAVING COUNT(*) > 1",
            "having-changed",
            None,
            "HAVING COUNT(*) > 1",
            2,
        ),
        (
            "SELECT DISTINCT a, b FROM s.t",
            "SELECT DISTINCT a FROM s.t",
            "distinct-changed",
            "DISTINCT a, b",
            "DISTINCT a",
            1,
        ),
        (
            "SELECT a FROM s.t",
            "SELECT a FROM s.t\nQUALIFY RANK() OVER (ORDER BY b) = 1",
            "qualify-changed",
            None,
            "QUALIFY RANK() OVER (ORDER BY b) = 1",
            2,
        ),
        (
            "SELECT a FROM s.t UNION ALL SELECT a FROM s.u",
            "SELECT a FROM s.t\nUNION SELECT a FROM s.u",
            "set-operation-changed",
            "UNION ALL",
            "UNION over a",
            2,
        ),
        (
            "SELECT a FROM s.t ORDER BY a LIMIT 1",
            "SELECT a FROM s.t\nORDER BY a LIMIT 2",
            "limit-changed",
            "ORDER BY a LIMIT 1",
            "ORDER BY a LIMIT 2",
            2,
        ),
        ("SELECT a FROM s.t", "SELECT a,\nUNNEST(l) AS e FROM s.t", "unnest-changed", None, "UNNEST(l)", 2),
    ],
)
def test_a_row_change_is_named_by_its_clause_alone(explain, before, after, rule, old, new, line):
    about_rows = [finding for finding in explain(before, after) if finding.column is None]
    assert [(f.rule, f.old, f.new, f.line) for f in about_rows] == [(rule, old, new, line)]


def test_a_new_join_is_not_also_a_new_source(explain):
    found = explain("SELECT t.a FROM s.t", "SELECT t.a FROM s.t LEFT JOIN s.u ON t.k = u.k")
    assert [(finding.rule, finding.message) for finding in found] == [("join-changed", "A join was added.")]


def test_a_distinct_is_told_from_the_union_around_it(explain):
    found = explain("SELECT a FROM s.t UNION SELECT a FROM s.u", "SELECT DISTINCT ON (a) a FROM s.t")
    assert [f.new for f in found if f.rule == "distinct-changed"] == ["DISTINCT ON (a)"]


def test_a_modified_key_explains_the_change_of_rows(explain, version):
    keyed = {
        "kind": Kind.UNIQUE_KEY,
        "settings": {"unique_key": Setting("k", ("k",)), "grains": Setting("k", ("k",))},
    }
    found = explain(version("SELECT k FROM s.t", **keyed), version("SELECT -k AS k FROM s.t", **keyed))
    assert [finding.rule for finding in found] == ["key-changed", "expression-changed"]
    assert found[0].message == "Column k changed, and it decides which rows are stored (unique_key)."


def test_a_row_change_never_lacks_a_finding(version):
    assert [f.rule for f in findings(Edit(version(), version(), rows_changed=True))] == ["rows-changed"]
