"""Edits to models whose tables are not what SQLMesh's list of columns, or their query alone, suggests."""

import pytest

from tests.warehouse import actions, daily, full, keyed, view

# SQLMesh cannot type the call, so it casts nothing and the table gets the columns of both branches.
BOTH = (
    "SELECT id, day, nfc_normalize(method) AS method FROM src.sales WHERE $WHEN "
    "UNION ALL BY NAME SELECT -id - 1 AS id, day, units FROM w.parent WHERE $WHEN"
)
PARENT = full("SELECT id, day, units FROM src.sales")
KINDS = {
    "full": full(BOTH.replace("$WHEN", "TRUE")),
    "view": view(BOTH.replace("$WHEN", "TRUE")),
    "daily": daily(BOTH.replace("$WHEN", "$BATCH")),
    "unique key": keyed("id", BOTH.replace("$WHEN", "$BATCH")),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_that_only_a_later_branch_has_follows_its_parent(warehouse, kind):
    warehouse.build(parent=PARENT, both=KINDS[kind], total=full("SELECT SUM(units) AS units FROM w.both"))
    warehouse.write(parent=PARENT.replace("units", "units * 2 AS units"))
    warehouse.apply()
    warehouse.assert_right()


def test_a_copy_keeps_the_columns_that_only_a_later_branch_has(warehouse):
    warehouse.build(parent=PARENT, both=KINDS["daily"])
    warehouse.write(both=KINDS["daily"].replace("AS method", "AS how"))
    assert actions(warehouse.apply()) == {"both": "derive"}
    warehouse.assert_right()


def test_a_table_that_merges_batches_is_not_continued_under_another_batch_size(warehouse):
    query = "SELECT units, SUM(id)::INT AS total FROM src.sales WHERE $BATCH GROUP BY 1"
    warehouse.build(totals=keyed("units", query, kind="batch_size 5"))

    def planned(**models):
        warehouse.write(**models)
        return actions(warehouse.plan())

    assert planned(totals=keyed("units", query)) == {"totals": "reuse"}
    assert planned(totals=keyed("units", query.replace("total", "amount"))) == {"totals": "rebuild"}
    assert planned(totals=None, sums=keyed("units", query)) == {"totals": "drop", "sums": "rebuild"}
    assert planned(sums=keyed("units", query, kind="batch_size 5"))["sums"] == "derive"
