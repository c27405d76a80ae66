import pytest
import sqlglot

from planner.analysis.changes.statements import is_harmless
from planner.domain.model import Statement


def statement(sql, dialect="duckdb", stage="post"):
    return Statement(stage, sql, tuple(sqlglot.parse(sql, dialect)))


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("duckdb", "CREATE UNIQUE INDEX IF NOT EXISTS i ON shop.orders (id)"),
        ("tsql", "CREATE CLUSTERED INDEX i ON shop.orders (id)"),
        ("duckdb", "DROP INDEX IF EXISTS i"),
        ("postgres", "GRANT SELECT ON shop.orders TO analysts"),
        ("snowflake", "GRANT ROLE analysts TO USER reports"),
        ("postgres", "REVOKE ALL ON shop.orders FROM analysts"),
        ("duckdb", "COMMENT ON COLUMN shop.orders.id IS 'the key'"),
        ("duckdb", "ANALYZE shop.orders"),
        ("postgres", "VACUUM ANALYZE shop.orders"),
        ("duckdb", "CREATE SCHEMA IF NOT EXISTS scratch"),
        ("duckdb", "SELECT 1, -2 AS n, 'a', NULL, TRUE"),
    ],
)
def test_listed_statements_are_harmless(dialect, sql):
    assert is_harmless(statement(sql, dialect))


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("duckdb", "DELETE FROM shop.orders WHERE qty = 0"),
        ("duckdb", "UPDATE shop.orders SET qty = 1"),
        ("duckdb", "INSERT INTO shop.orders VALUES (1)"),
        ("duckdb", "ALTER TABLE shop.orders ADD COLUMN x INT"),
        ("duckdb", "CREATE OR REPLACE TEMP MACRO fee(x) AS x + 1"),
        ("duckdb", "CREATE TEMP TABLE t AS SELECT 1"),
        ("duckdb", "DROP TABLE t"),
        ("duckdb", "DROP SCHEMA scratch CASCADE"),
        ("duckdb", "SET TimeZone = 'Asia/Tokyo'"),
        ("duckdb", "CALL reload()"),
        ("duckdb", "SELECT SETSEED(0.5)"),
        ("duckdb", "SELECT 1 FROM reload()"),
        ("postgres", "SELECT 1 INTO t"),
        ("postgres", "EXPLAIN ANALYZE DELETE FROM shop.orders"),
        ("snowflake", "CREATE OR REPLACE SCHEMA shop"),
        ("snowflake", "CREATE SCHEMA shop CLONE backup"),
        ("tsql", "CREATE UNIQUE INDEX i ON shop.orders (id) WITH (IGNORE_DUP_KEY = ON)"),
        ("duckdb", "ANALYZE; DELETE FROM shop.orders"),
    ],
)
def test_any_other_statement_may_change_data(dialect, sql):
    assert not is_harmless(statement(sql, dialect))


def test_a_statement_that_renders_to_nothing_is_harmless():
    assert is_harmless(Statement("pre", "@IF(FALSE, DELETE FROM t)", ()))


def test_a_statement_that_cannot_be_rendered_may_change_data():
    assert not is_harmless(Statement("pre", "@cleanup()", None))


def test_statements_on_virtual_update_leave_the_data_alone():
    assert is_harmless(Statement("on_virtual_update", "@announce()", None))
