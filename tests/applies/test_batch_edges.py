"""A patch never starts or ends on a date at which SQLMesh's optimizer drops one of the query's conditions."""

import pytest
from sqlmesh.core.dialect import parse
from sqlmesh.core.model import load_sql_based_model

from planner.mesh.plan import batch_edges
from tests.warehouse import daily, model

SALES = "SELECT id, day, {} AS units FROM src.sales WHERE day >= @start_ts AND day <= @end_ts{}"
FROM_THE_FIFTH = "IF(day >= '2025-03-05', units + DAY(sent)::INT, units)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("day >= '2025-03-05' AND day <> '2025-03-08'", "day > '2025-03-05'"),
        ("day = '2025-03-04'", "day = '2025-03-08'"),
        ("day >= '2025-03' || '-05' AND day <> '2025-03-08'", "day > CONCAT('2025', '-03-05')"),
    ],
)
@pytest.mark.parametrize("is_embedded", [False, True])
def test_a_patch_beside_a_date_of_the_filter_is_right(warehouse, before, after, is_embedded):
    def models(condition):
        query = SALES.format("units", f" AND {condition}")
        if not is_embedded:
            return {"sales": daily(query)}
        return {
            "base": model("EMBEDDED", query),
            "middle": model("EMBEDDED", "SELECT id, day, units FROM w.base"),
            "sales": daily("SELECT id, day, units FROM w.middle WHERE $BATCH"),
        }

    warehouse.build(**models(before))
    warehouse.write(**models(after))
    assert warehouse.apply().outcome.status == "applied"
    assert warehouse.ran["sales"] < 10
    warehouse.assert_right()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT IF(day >= '2025-03-05', 1, 0) AS late FROM t WHERE $BATCH AND id > 0", False),
        ("SELECT day FROM t WHERE day > '2025-03-05'", False),
        ("SELECT day FROM t WHERE day >= @start_date - INTERVAL 3 DAY AND kind = 'sale'", False),
        ("SELECT day FROM t WHERE $BATCH AND day > '2025-03-05'", True),
        ("SELECT day FROM t WHERE day BETWEEN @start_ts AND '2025-03-05'", True),
        ("SELECT day FROM t WHERE DATE_TRUNC('day', day) IN (@start_date, DATE '2025-03-05')", True),
        ("SELECT day, '2025-03-05' AS cutoff FROM t WHERE $BATCH AND day > cutoff", True),
        ("SELECT day, day > '2025-03-05' AS late, late AND day >= @start_ts AS both_ FROM t", True),
    ],
)
def test_a_date_counts_wherever_the_optimizer_can_merge_it_with_another_condition(query, expected):
    loaded = load_sql_based_model(parse(daily(query).replace("$NAME", "m"), "duckdb"), dialect="duckdb")
    assert batch_edges._may_merge_a_date(loaded) is expected


def test_a_date_that_stands_beside_no_other_condition_needs_no_trial_of_the_batches(warehouse, monkeypatch):
    warehouse.build(sales=daily(SALES.format("units", "")))
    warehouse.write(sales=daily(SALES.format(FROM_THE_FIFTH, "")))
    monkeypatch.delattr(batch_edges, "_is_misread")
    warehouse.apply()
    assert warehouse.ran["sales"] == 6
    warehouse.assert_right()
