"""Each promise's SQL, run on DuckDB."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import pytest
from sqlglot import exp, parse_one

from planner.contracts.rules.promises import promises
from planner.contracts.rules.violations import PromiseScope, violations
from planner.domain.contract import (
    Bound,
    Contract,
    ContractColumn,
    Freshness,
    Metric,
    Reference,
    TestedTable,
    Version,
)
from planner.domain.errors import PlannerError

TABLE = """
SET TimeZone = 'Asia/Tokyo';
CREATE TABLE t (id INT, n DECIMAL(5, 2), f FLOAT, "The Text" TEXT, d DATE, at_ TIMESTAMPTZ, ds TEXT, ok BOOLEAN);
INSERT INTO t VALUES
  (1, 0, 0.1, 'it''s', '2025-03-09', '2025-03-10 23:00:00+00', '2025-03-10', true),
  (2, 1.25, 0.3, '7', '2025-03-10', NULL, NULL, false),
  (3, 1.25, 0.35, '', NULL, NULL, NULL, NULL),
  (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (5, NULL, NULL, NULL, '2025-03-09', NULL, NULL, true);
"""
WHOLE = "the table"


def exactly(number, name, *columns, **rest):
    return {"metrics": (Metric(name, columns, Bound(Decimal(number)), Bound(Decimal(number)), **rest),)}


def column(name, **terms):
    return {"columns": (ContractColumn(name, **terms),)}


def fresh(name, hours):
    return {"freshness": (Freshness(name, timedelta(hours=hours)),)}


CASES = [
    (column("N", required=True), [4, 5]),
    (column("n", unique=True), [2, 3]),
    ({"grain": ("ok", "d")}, [1, 5]),
    (column("The Text", values=("it's", Decimal(7))), [3]),
    (column("n", values=("1.25",)), [1]),
    (column("ok", values=(True,)), [2]),
    (column("n", values=()), [1, 2, 3]),
    (column("n", minimum=Bound(Decimal(0), is_exclusive=True), maximum=Bound(Decimal("1.25"))), [1]),
    (column("f", minimum=Bound(Decimal(-1)), maximum=Bound(Decimal("0.1"))), [2, 3]),
    (column("d", minimum=Bound("2025-03-10")), [1, 5]),
    (column("at_", maximum=Bound("2025-03-11")), []),
    (column("f", multiple_of=Decimal("0.1")), [3]),
    (column("The Text", min_length=1, max_length=3), [1, 3]),
    (column("The Text", pattern=r"'|\d"), [3]),
    ({"references": (Reference(("id",), "t", ("n",)),)}, [1, 2, 3, 4, 5]),
    ({"references": (Reference(("n", "ok"), "t", ("n", "ok")),)}, []),
    (fresh("d", 24), []),
    (fresh("d", 1), WHOLE),
    (fresh("ds", 24), []),
    (fresh("ds", 1), WHOLE),
    (fresh("at_", 3), []),
    (fresh("at_", 2), WHOLE),
    (exactly(5, "rowCount"), []),
    (exactly(5, "rowCount", is_negated=True), WHOLE),
    (exactly(40, "nullValues", "n", is_percent=True), []),
    (exactly(3, "missingValues", "The Text", values=(None, "")), []),
    (exactly(2, "invalidValues", "The Text", pattern=r"\d"), []),
    (exactly(1, "duplicateValues", "n"), []),
    (
        exactly(2, "sql", "The Text", query="SELECT COUNT(*) FROM ${object} AS x WHERE x.{property} <> '';"),
        [],
    ),
    (exactly(0, "sql", query="SELECT NULL::INT"), WHOLE),
]


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        yield connection.execute(TABLE)


def audit(database, terms):
    types = {
        name: exp.DataType.build(type_, "duckdb") for name, type_, *_ in database.sql("DESCRIBE t").fetchall()
    }
    table = TestedTable(exp.table_("t"), types)
    (promise,) = promises(Contract("t", Version(1), "t", **terms))
    return promise, violations(
        promise, PromiseScope(table, "duckdb", datetime(2025, 3, 11, 2, tzinfo=UTC), lambda _: table)
    )


@pytest.mark.parametrize(("terms", "broken"), CASES)
def test_an_audit_finds_exactly_what_breaks_its_promise(database, terms, broken):
    promise, query = audit(database, terms)
    found = sorted(row[0] for row in database.sql(query.sql("duckdb", identify=True)).fetchall())
    assert (WHOLE if found and not promise.is_about_rows else found) == broken
    for dialect in ("postgres", "spark", "snowflake", "bigquery", "trino"):
        assert isinstance(parse_one(query.sql(dialect, identify=True), dialect), exp.Select)


@pytest.mark.parametrize("query", ["DELETE FROM {object}", "SELECT 1; DROP TABLE t", "SELECT FROM WHERE"])
def test_a_rule_of_its_own_must_be_one_query(database, query):
    with pytest.raises(PlannerError, match="is not one SELECT"):
        audit(database, exactly(0, "sql", query=query))


def test_a_grain_is_never_null_and_no_two_promises_share_an_id():
    metrics = (Metric("rowCount", minimum=Bound(Decimal(1))),) * 2
    contract = Contract(
        "t", Version(1), "t", (ContractColumn("id", unique=True),), grain=("ID",), metrics=metrics
    )
    assert [promise.id for promise in promises(contract)] == [
        "not_null:id",
        "unique:id",
        "rowCount",
        "rowCount:2",
    ]
