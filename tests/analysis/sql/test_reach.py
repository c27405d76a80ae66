import pytest

from planner.analysis.sql import Slot, Table, reaches
from planner.domain.times import DAY, HOUR, Times, Unit
from tests.analysis.sql.warehouse import DAYS, SEEDS, days, differing, fill, kind, meaning, moment, run

FOURTH = Times.between(moment("2024-01-04"), moment("2024-01-05"))

# The days that a change to o's rows of the fourth can reach, by the named column. None: any day.
CASES = [
    ("ds", "4", "SELECT ds AS t, qty FROM o WHERE ds BETWEEN @start_date AND @end_date"),
    ("day", "4", "SELECT day AS t, COUNT(*) FROM o GROUP BY 1"),
    ("ts", "4", "SELECT ts::DATE AS t, COUNT(*) FROM o GROUP BY 1"),
    ("ts", "4", "SELECT strftime(ts, '%Y-%m-%d') AS t FROM o"),
    ("ds", "1", "SELECT date_trunc('month', ds)::DATE AS t, COUNT(*) FROM o GROUP BY 1"),
    ("ds", "1", "SELECT date_trunc('week', ds) AS t, COUNT(*) FROM o GROUP BY 1"),
    ("ds", "6", "SELECT ds + 2 AS t FROM o"),
    ("ts", "34", "SELECT (ts - INTERVAL 6 HOUR)::DATE AS t FROM o"),
    ("ds", "4", "SELECT d.ds AS t, qty FROM d JOIN o ON o.ds = d.ds"),
    ("ds", "4", "SELECT d.ds AS t, qty FROM d LEFT JOIN o ON o.ds = d.ds"),
    ("ds", "4", "SELECT o.ds AS t, cost FROM d LEFT JOIN o ON o.cid = d.cid"),
    ("ds", "4", "SELECT COALESCE(d.ds, o.ds) AS t, qty, cost FROM d FULL JOIN o ON o.ds = d.ds"),
    ("ds", "4", "SELECT d.ds AS t FROM d ANTI JOIN o ON o.ds = d.ds"),
    ("ds", "456", "SELECT a.ds AS t, SUM(p.qty) FROM o a JOIN o p ON p.ds BETWEEN a.ds - INTERVAL 2 DAY AND a.ds GROUP BY 1"),
    ("ds", "5678", "SELECT d.ds AS t, (SELECT COUNT(*) FROM o WHERE o.ds < d.ds) FROM d"),
    ("ds", "5", "SELECT d.ds AS t FROM d WHERE NOT EXISTS (SELECT 1 FROM o WHERE o.ds = d.ds - 1)"),
    ("ds", "4", "SELECT d.ds AS t, n FROM d, LATERAL (SELECT COUNT(*) AS n FROM o WHERE o.ds = d.ds)"),
    ("ds", "4", "SELECT ds AS t, COUNT(*) OVER (PARTITION BY cid, ds) FROM o"),
    ("ds", "45678", "SELECT ds AS t, SUM(qty) OVER (PARTITION BY cid ORDER BY ds) FROM o"),
    ("ds", "1234", "SELECT ds AS t, SUM(qty) OVER (ORDER BY ds DESC) FROM o"),
    ("ds", "45678", "SELECT ds AS t, LAG(COUNT(*)) OVER (ORDER BY ds) FROM o GROUP BY 1"),
    ("ds", "45678", "SELECT ds AS t, SUM(COUNT(*)) OVER (ORDER BY ds ROWS 1 PRECEDING) FROM o GROUP BY 1"),
    ("ds", "3456", "SELECT ds AS t, COUNT(*) OVER (ORDER BY ds RANGE BETWEEN INTERVAL 2 DAY PRECEDING AND INTERVAL 1 DAY FOLLOWING) FROM o"),
    ("ds", "45", "SELECT ds AS t FROM o UNION SELECT ds + 1 FROM o UNION SELECT ds FROM d"),
    ("ds", None, "SELECT shipped AS t FROM o"),
    ("ds", None, "SELECT MAX(ds) AS t FROM o GROUP BY cid"),
    ("ds", None, "SELECT ds AS t, qty / (SELECT SUM(qty) FROM o) FROM o"),
    ("ds", None, "SELECT a.ds AS t FROM o a JOIN o b ON a.id = b.id"),
    ("ds", None, "SELECT d.ds AS t FROM d JOIN o ON o.ds = d.ds OR qty = 1"),
    ("ds", None, "SELECT d.ds AS t FROM o LEFT JOIN o x ON x.ds = o.ds JOIN d ON d.cid = o.cid"),
    ("ds", None, "SELECT d.ds AS t FROM d, o LEFT JOIN d x ON x.ds = o.ds AND x.ds = d.ds"),
    ("ds", None, "SELECT ds AS t FROM o QUALIFY COUNT(*) OVER (PARTITION BY cid) > 3"),
    ("ds", None, "SELECT ds AS t, SUM(qty) OVER (ORDER BY ds NULLS FIRST) FROM o"),
    ("ds", None, "SELECT ds AS t, LEAD(COUNT(*)) OVER (ORDER BY ds) FROM o GROUP BY 1"),
    ("ds", None, "SELECT ds AS t, CUME_DIST() OVER (ORDER BY ds) FROM o"),
    ("ds", None, "SELECT ds AS t FROM o ORDER BY ds LIMIT 20"),
    ("ds", None, "SELECT ds AS t FROM o USING SAMPLE 100%"),
    ("ds", None, "SELECT d.ds AS t FROM d JOIN o ON o.ds BETWEEN @start_date AND @end_date"),
]  # fmt: skip


@pytest.fixture(scope="module")
def warehouses():
    return [fill(seed) for seed in SEEDS[1:]]


@pytest.mark.parametrize(("slot", "expected", "sql"), CASES)
def test_a_change_to_one_day_reaches_only_the_days_that_are_reported(slot, expected, sql, warehouses):
    reach = reaches(meaning(sql), "t", "duckdb").get("o", {}).get(slot)
    assert (reach and days(reach(FOURTH))) == expected
    for connection in warehouses if reach else ():
        before = run(sql, connection)[1]
        for day in (None, *DAYS[::3]):
            connection.begin()
            connection.execute(f"DELETE FROM o WHERE {slot}::DATE IS NOT DISTINCT FROM ?::DATE", [day])
            changed = differing(before, run(sql, connection)[1])
            connection.rollback()
            reached = reach(Times.between(moment(day), moment(day) + DAY) if day else Times())
            assert all(when in reached for when in changed)


@pytest.mark.parametrize(
    ("bound", "expected"), [("< @start_date", "5678"), ("BETWEEN @start_date - 1 AND @end_date", "45")]
)
def test_macros_bound_a_table_when_each_batch_is_one_interval(bound, expected):
    query = meaning(f"SELECT ds, (SELECT MAX(qty) FROM o WHERE o.ds {bound}) FROM d")
    assert days(reaches(query, "ds", "duckdb", batch=Unit.DAY)["o"]["ds"](FOURTH)) == expected


@pytest.mark.parametrize("text", ["BIGINT", "TEXT", "TIMESTAMP", "TIMESTAMPTZ"])
def test_a_time_column_of_any_type_that_is_passed_through_keeps_its_times(text):
    hour = Times.between(5 * HOUR, 6 * HOUR)
    query = meaning("SELECT stamp AS t FROM z GROUP BY 1", z=Table("z", {"stamp": Slot("key", kind(text))}))
    assert reaches(query, "t", "duckdb")["z"]["key"](hour) == hour


def test_a_table_under_a_view_that_is_not_understood_is_read_whole():
    query = meaning("SELECT o.ds FROM o JOIN v ON v.ds = o.ds", v=meaning("SELECT ds FROM o USING SAMPLE 5"))
    assert reaches(query, "ds", "duckdb") == {}
