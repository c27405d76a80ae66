"""A table moves to a new name, and a view of it takes the old one."""

import pytest

from tests.sketch import judged

ROWS = "daily SELECT id, day, units, {} AS price FROM src.sales WHERE $BATCH"


@pytest.mark.parametrize(
    ("price", "view", "expected"),
    [
        ("price", "*", ["added derive", "equivalent reuse", "unaffected reuse", "unaffected reuse"]),
        ("price + 1", "*", ["added derive", "column_level rebuild", "column_level rebuild", "unaffected reuse"]),
        ("price", "id, day, units, price * 2 AS price", ["added derive", "breaking rebuild", "column_level rebuild", "unaffected reuse"]),
    ],
)  # fmt: skip
def test_the_table_is_carried_and_its_readers_see_only_what_changed(price, view, expected):
    backfill = judged(
        {
            "orders_v1": f"[[|{ROWS.format(price)}]]",
            "orders": f"[[{ROWS.format('price')}|view SELECT {view} FROM w.orders_v1]]",
            "takings": "daily SELECT day, SUM(price) AS price FROM w.orders WHERE $BATCH GROUP BY day",
            "counts": "daily SELECT day, SUM(units) AS units FROM w.orders WHERE $BATCH GROUP BY day",
        }
    )
    assert [f"{i.category} {backfill.recipes[i.model.key].action}" for i in backfill.impacts] == expected
