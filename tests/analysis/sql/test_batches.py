from collections import Counter

import pytest

from planner.analysis.sql import batch_dependence
from planner.domain.times import Unit
from tests.analysis.sql.warehouse import DAYS, SEEDS, meaning, run, stored, warehouse

BATCH = "BETWEEN @start_date AND @end_date"

HARMLESS = [
    "SELECT ds AS t FROM o",
    f"SELECT ds AS t, qty FROM o WHERE ds {BATCH}",
    "SELECT ds AS t FROM o WHERE ds BETWEEN @start_ds AND @end_ds",
    "SELECT ds AS t FROM o WHERE ds BETWEEN @start_dt AND @end_dt",
    "SELECT day AS t FROM o WHERE day BETWEEN @start_ds AND @end_ds",
    "SELECT ts AS t FROM o WHERE ts BETWEEN @start_dt AND @end_dt",
    "SELECT ts AS t FROM o WHERE ts BETWEEN @start_ts AND @end_ts",
    f"SELECT ts AS t FROM o WHERE ts::DATE {BATCH}",
    "SELECT ts::DATE AS t, COUNT(*) FROM o WHERE ts >= @start_date AND ts < @end_date + INTERVAL 1 DAY GROUP BY 1",
    f"WITH a AS (SELECT ds, SUM(qty) AS q FROM o WHERE ds {BATCH} GROUP BY 1), b AS (SELECT * FROM d WHERE ds {BATCH}) SELECT a.ds AS t, q, cost FROM a LEFT JOIN b ON a.ds = b.ds",
    f"SELECT o.ds AS t FROM o JOIN u ON u.ds = o.ds WHERE o.ds {BATCH} AND u.ds {BATCH}",
    f"SELECT a.ds AS t, SUM(p.qty) FROM o a JOIN o p ON p.ds BETWEEN a.ds - 2 AND a.ds WHERE a.ds {BATCH} AND p.ds BETWEEN @start_date - 2 AND @end_date GROUP BY 1",
    f"SELECT ds AS t, COUNT(*) OVER (PARTITION BY ds) FROM o WHERE ds {BATCH}",
    "SELECT ds AS t, SUM(qty) OVER (ORDER BY ds) FROM o WHERE ds <= @end_date",
    f"SELECT t, n FROM (SELECT ds AS t, COUNT(*) OVER () AS n FROM o) WHERE t {BATCH}",
    f"SELECT ds AS t FROM o WHERE ds {BATCH} UNION SELECT ds FROM d WHERE ds {BATCH}",
    "SELECT t FROM (SELECT ds AS t, @start_ds AS dead FROM o)",
]  # fmt: skip

DEPENDENT = [
    f"SELECT ts AS t FROM o WHERE ts {BATCH}",
    f"SELECT ts::DATE AS t FROM o WHERE ts {BATCH}",
    "SELECT ds AS t FROM o WHERE ds BETWEEN @end_date AND @end_date",
    "SELECT ds AS t FROM o WHERE ds > @start_date",
    "SELECT day AS t FROM o WHERE day BETWEEN @start_ts AND @end_ts",
    f"SELECT ds AS t FROM o WHERE shipped {BATCH}",
    f"SELECT ds AS t, SUM(qty) OVER (ORDER BY ds) FROM o WHERE ds {BATCH}",
    f"SELECT ds AS t FROM o WHERE ds {BATCH} ORDER BY ds LIMIT 3",
    f"SELECT MAX(ds) AS t, COUNT(*) FROM o WHERE ds {BATCH}",
    f"SELECT ds AS t, (SELECT COUNT(*) FROM o WHERE ds {BATCH}) FROM o",
    f"SELECT date_trunc('month', ds)::DATE AS t, COUNT(*) FROM o WHERE ds {BATCH} GROUP BY 1",
    "SELECT ds AS t, @start_ds FROM o",
    "SELECT ds AS t FROM o WHERE @end_date >= DATE '2024-01-04'",
    "SELECT a.ds AS t, COUNT(*) FROM o a JOIN o p ON p.ds BETWEEN a.ds - 2 AND a.ds WHERE p.ds BETWEEN @start_date - 1 AND @end_date GROUP BY 1",
    f"SELECT o.ds AS t FROM o LEFT JOIN d ON d.ds = o.ds WHERE d.ds {BATCH} OR shipped {BATCH}",
    f"SELECT ds AS t, COLUMNS('qty') FROM o WHERE shipped {BATCH}",
]  # fmt: skip


def depends_on_the_batches(sql, connection):
    def keep(start, end):
        rows = run(sql, connection, start, end)[1]
        return Counter({row: n for row, n in rows.items() if start <= str(row[0])[:10] <= end})

    return keep(DAYS[0], DAYS[-1]) != sum((keep(day, day) for day in DAYS), Counter())


@pytest.mark.parametrize("sql", HARMLESS)
def test_a_bound_that_the_time_column_implies_is_harmless(sql):
    assert batch_dependence(meaning(sql), "t", Unit.DAY, "duckdb") is None
    assert not any(depends_on_the_batches(sql, warehouse(seed)) for seed in SEEDS[2:])


@pytest.mark.parametrize("sql", DEPENDENT)
def test_rows_that_depend_on_the_batch_are_found(sql):
    assert batch_dependence(meaning(sql), "t", Unit.DAY, "duckdb")
    assert any(depends_on_the_batches(sql, warehouse(seed)) for seed in SEEDS[2:])


@pytest.mark.parametrize(
    ("sql", "types", "time", "unit", "harmless"),
    [
        (f"SELECT ds FROM u WHERE ds {BATCH}", {"ds": "DATE"}, "ds", Unit.DAY, True),
        (f"SELECT ds::DATE AS ds FROM u WHERE ds {BATCH}", {"ds": "DATE"}, "ds", Unit.DAY, True),
        (f"SELECT seen::DATE AS ds FROM u WHERE seen {BATCH}", {"ds": "DATE"}, "ds", Unit.DAY, False),
        (f"SELECT ds FROM u WHERE ds {BATCH}", {"ds": "TIMESTAMP"}, "ds", Unit.DAY, False),
        ("SELECT tag FROM u WHERE tag BETWEEN @start_ds AND @end_ds", {"tag": "TEXT"}, "tag", Unit.DAY, True),
        ("SELECT status FROM o WHERE status BETWEEN @start_ds AND @end_ds", {}, "status", Unit.DAY, True),
        (f"SELECT date_trunc('month', ds)::DATE AS m FROM o WHERE ds {BATCH} GROUP BY 1", {}, "m", Unit.MONTH, True),
        ("SELECT date_trunc('hour', ts) AS h FROM o WHERE ts BETWEEN @start_dt AND @end_dt GROUP BY 1", {}, "h", Unit.HOUR, True),
        ("SELECT ts::DATE AS ds FROM o WHERE ts BETWEEN @start_dt AND @end_dt GROUP BY 1", {}, "ds", Unit.HOUR, False),
        (f"SELECT ds FROM o WHERE ds {BATCH}", {}, None, Unit.DAY, False),
        ("SELECT ds, @execution_date AS seen FROM o", {}, None, Unit.DAY, True),
    ],
)  # fmt: skip
def test_the_stored_type_and_the_unit_count(sql, types, time, unit, harmless):
    assert (batch_dependence(stored(sql, **types), time, unit, "duckdb") is None) == harmless
