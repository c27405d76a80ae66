"""Edits that a random search meets too rarely. A counterexample from the long run belongs here."""

from random import Random

import pytest

from tests.soundness.checks import Case, check
from tests.soundness.graphs import TIME_RANGE
from tests.soundness.printing import model_file
from tests.soundness.sources import Data, data


def full(query, name="m.a"):
    return model_file(name, "FULL", query)


def view(query, name="m.a"):
    return model_file(name, "VIEW", query)


def daily(query, name="m.a", clock="ds", batch_size=None):
    return model_file(name, TIME_RANGE, query, clock, batch_size)


ORDERS = daily("SELECT ds, shipped, k, n FROM raw.orders")
DATED = "SELECT NULLIF(ds, DATE '2023-07-31') AS ds, ds AS shipped FROM raw.orders WHERE ds BETWEEN '2023-07-29' AND '2023-08-02'"
FIXED = daily("SELECT ds, shipped, k, n FROM raw.orders WHERE ds <> '2023-07-31'")
INNER_JOIN = "JOIN raw.orders c ON a.n = c.n AND a.ds = c.ds"
RIGHT_JOIN = "RIGHT JOIN raw.orders b ON a.k = b.k AND a.shipped = b.ds"
THRICE = f"raw.orders a {RIGHT_JOIN} {INNER_JOIN}"
RANKED = "SELECT b.ds, RANK() OVER (PARTITION BY b.ds ORDER BY c.n) AS place FROM"

# Each is an old file and a new one, and any readers that stay as they are.
TRAPS = {
    "a rounded value is widened": (
        full("SELECT price::INT AS p FROM raw.orders"),
        full("SELECT price::DECIMAL(12, 2) AS p FROM raw.orders"),
    ),
    "a product lost digits to the type that SQLMesh guessed": (
        full("SELECT price * price AS p FROM raw.orders"),
        full("SELECT price * price AS p, price * price * 100 AS q FROM raw.orders"),
    ),
    "a sum lost digits to the type that SQLMesh guessed": (
        daily("SELECT ds, n + price AS p FROM raw.orders"),
        daily("SELECT ds, (n + price)::TEXT AS p FROM raw.orders"),
    ),
    "a constant is added beside a rollup": (
        full("SELECT k, COUNT(*) AS c FROM raw.orders GROUP BY ROLLUP (k)"),
        full(
            "SELECT k, COUNT(*) AS c, COALESCE(k, 9) AS d FROM raw.orders GROUP BY ROLLUP (k, COALESCE(k, 9))"
        ),
    ),
    "a formula is added on the far side of an outer join": (
        full(
            "SELECT o.k, x.price FROM raw.orders o LEFT JOIN (SELECT k, price FROM raw.kinds) x ON o.k = x.k"
        ),
        full(
            "SELECT o.k, x.price, x.p FROM raw.orders o LEFT JOIN (SELECT k, price, COALESCE(price, 0) AS p FROM raw.kinds) x ON o.k = x.k"
        ),
    ),
    "a column moves to another use of its table, after a right join": (
        full(f"SELECT b.n FROM {THRICE}"),
        full(f"SELECT c.n FROM {THRICE}"),
    ),
    "a window sees one table three times, and the joins trade places": (
        daily(f"{RANKED} raw.orders a {INNER_JOIN} {RIGHT_JOIN}"),
        daily(f"{RANKED} {THRICE}"),
    ),
    "a dated branch changes the type of every day": (
        view("SELECT ds, n AS v FROM raw.orders"),
        view("SELECT ds, CASE WHEN ds = '2023-07-31' THEN 0.5 ELSE n END AS v FROM raw.orders"),
        daily("SELECT ds, v::TEXT AS v FROM m.a", "m.b"),
    ),
    "a dated branch in a subquery changes the type of every day": (
        daily("SELECT ds, v::TEXT AS v FROM (SELECT ds, n AS v FROM raw.orders)"),
        daily(
            "SELECT ds, v::TEXT AS v FROM (SELECT ds, IF(ds = '2023-07-31', n / 2, n) AS v FROM raw.orders)"
        ),
    ),
    "a dated branch of a union changes the type of every day": (
        daily("SELECT ds, v::TEXT AS v FROM (SELECT ds, n AS v FROM raw.orders)"),
        daily(
            "SELECT ds, v::TEXT AS v FROM (SELECT ds, n AS v FROM raw.orders UNION ALL SELECT ds, price FROM raw.orders WHERE ds = '2023-07-31')"
        ),
    ),
    "a timestamp is compared with a day": (
        daily("SELECT ts::DATE AS ds, n FROM raw.events"),
        daily("SELECT ts::DATE AS ds, n FROM raw.events WHERE ts <= '2023-07-31'"),
    ),
    "a day as text is compared with a longer text": (
        daily("SELECT dt AS ds, n FROM raw.events"),
        daily("SELECT dt AS ds, n FROM raw.events WHERE dt >= '2023-07-31 00:00:00'"),
    ),
    "a timestamp passes for a day under its own name": (
        daily(
            "SELECT ds::DATE AS ds, n FROM (SELECT ts AS ds, n FROM raw.events) WHERE ds BETWEEN @start_date AND @end_date"
        ),
        daily(
            "SELECT ds::DATE AS ds, IF(ds::DATE = '2023-07-31', 0, n) AS n FROM (SELECT ts AS ds, n FROM raw.events) WHERE ds BETWEEN @start_date AND @end_date"
        ),
    ),
    "a dated filter is under a running total": (
        daily("SELECT ds, SUM(n) OVER (ORDER BY ds) AS t FROM raw.orders"),
        daily(
            "SELECT ds, SUM(n) OVER (ORDER BY ds) AS t FROM raw.orders WHERE ds IS DISTINCT FROM '2023-07-30'"
        ),
    ),
    "a dated filter drops the undated rows that a window counts": (
        daily("SELECT ds, COUNT(*) OVER (ORDER BY ds NULLS FIRST) AS t FROM raw.orders"),
        daily(
            "SELECT ds, COUNT(*) OVER (ORDER BY ds NULLS FIRST) AS t FROM raw.orders WHERE ds < '2023-08-02'"
        ),
    ),
    "a dated filter drops the undated rows that a reader dates": (
        full("SELECT ds, shipped, n FROM raw.orders"),
        full("SELECT ds, shipped, n FROM raw.orders WHERE ds < '2030-01-01'"),
        daily("SELECT COALESCE(ds, shipped) AS ds, n FROM m.a", "m.b"),
    ),
    "a dated filter drops the undated rows that a reader counts": (
        full("SELECT ds, n FROM raw.orders"),
        full("SELECT ds, n FROM raw.orders WHERE ds <> '2023-07-31'"),
        daily("SELECT ds, COUNT(*) OVER (ORDER BY ds NULLS FIRST) AS t FROM m.a", "m.b"),
    ),
    "a new clock drops the rows where it is NULL": (
        daily(DATED, clock="shipped"),
        daily(DATED),
        full("SELECT * FROM m.a", "m.b"),
    ),
    "a first clock drops the rows where it is NULL": (
        full(DATED),
        daily(DATED),
        full("SELECT * FROM m.a", "m.b"),
    ),
    "a reader runs on the other date": (ORDERS, FIXED, daily("SELECT shipped AS ds, n FROM m.a", "m.b")),
    "a reader takes the day before": (
        ORDERS,
        FIXED,
        daily("SELECT a.ds, b.n FROM m.a a LEFT JOIN m.a b ON b.ds = a.ds - 1", "m.b"),
    ),
    "a reader looks back from its batch": (
        ORDERS,
        FIXED,
        daily(
            "SELECT @end_date AS ds, COUNT(*) AS c FROM m.a WHERE ds BETWEEN @start_date - 1 AND @end_date",
            "m.b",
            batch_size=1,
        ),
    ),
    "a reader asks whether a day is missing": (
        ORDERS,
        FIXED,
        daily("SELECT ds, n FROM raw.events WHERE ds + 1 NOT IN (SELECT ds FROM m.a)", "m.b"),
    ),
    "a reader sums by week": (
        ORDERS,
        daily("SELECT ds, shipped, k, IF(ds = '2023-08-02', 9, n) AS n FROM raw.orders"),
        daily("SELECT DATE_TRUNC('week', ds)::DATE AS ds, SUM(n) AS n FROM m.a GROUP BY 1", "m.b"),
    ),
    "a day is left out at the very end of its batch": (
        daily("SELECT ds, n FROM raw.orders WHERE ds <= @end_date"),
        daily(
            "SELECT ds, n FROM raw.orders WHERE (ds <= @end_date) AND (NOT (ds BETWEEN DATE '2023-07-29' AND DATE '2023-07-29'))"
        ),
    ),
    "a day is spelled otherwise than the start of its batch": (
        daily("SELECT ds, n FROM raw.orders WHERE ds >= @start_ts AND ds = '2023-07-30'"),
        daily("SELECT ds, n FROM raw.orders WHERE ds >= @start_ts AND ds = '2023-08-01'"),
    ),
    "values trade places between the rows of a day": (
        daily("SELECT ds, k AS a, n AS b FROM raw.orders"),
        daily("SELECT ds, n AS a, k AS b FROM raw.orders"),
        daily("SELECT ds, SUM(a - b) AS d FROM m.a GROUP BY ds", "m.b"),
    ),
}


@pytest.mark.parametrize("is_declared", [True, False], ids=["declared", "undeclared"])
@pytest.mark.parametrize("trap", TRAPS)
def test_the_plan_for_a_trap_equals_a_build_from_scratch(trap, is_declared):
    old, new, *readers = TRAPS[trap]
    rows = tuple(row for seed in range(3) for row in data(Random(seed)).rows)

    tally = check(Case((old, *readers), (new, *readers), Data(rows, is_declared)))

    assert tally["changed the data"]
