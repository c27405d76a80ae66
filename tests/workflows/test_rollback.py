"""Going back, and going forward with a repair: production must end equal to a build from scratch."""

import shutil

import pytest

from planner.domain.request import Location
from planner.report.releases import Approval
from planner.workflows.releases import releases
from planner.workflows.rollback import rollback
from tests.warehouse import Warehouse, daily, full, keyed, view

ORDERS = keyed(
    "id",
    "SELECT id, day, shop_id, units AS amount FROM src.sales WHERE $BATCH",
    kind="forward_only true, lookback 1",
)
DOUBLED = ORDERS.replace("units AS", "units * 2 AS")
MODELS = {
    "orders": ORDERS,
    "priced": view("SELECT day, amount FROM w.orders"),
    "revenue": daily("SELECT day, SUM(amount) AS amount FROM w.priced WHERE $BATCH GROUP BY day"),
    "counts": daily("SELECT day, COUNT(*) AS n FROM w.orders WHERE $BATCH GROUP BY day"),
    "total": full("SELECT SUM(amount) AS amount FROM w.revenue"),
}
# Released on the 11th. The runs of the 12th to the 14th wrote the 11th to the 13th, and looked back to the 10th.
DAMAGED = {"orders": 4, "revenue": 3, "total": 1}


def roll_back(warehouse, release=None, **arguments):
    with warehouse.counting():
        return rollback(
            Location((warehouse.root,)),
            release,
            execution_time=warehouse.now,
            **{"approve": lambda _: Approval(), **arguments},
        )


def ledger(warehouse, **arguments):
    return releases(Location((warehouse.root,)), **arguments)


def actions(report):
    return {entry.name.removeprefix("w."): entry.action for entry in report.models}


@pytest.fixture(scope="module")
def original(template, tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("doubled") / "project", template)
    warehouse.write(**MODELS)
    warehouse.apply()
    warehouse.write(orders=DOUBLED)
    warehouse.apply()
    warehouse.run_until(14)
    warehouse.write(orders=ORDERS)
    return warehouse.database, warehouse.from_scratch()


@pytest.fixture
def doubled(warehouse, original):
    shutil.copyfile(original[0], warehouse.database)
    warehouse.write(**{**MODELS, "orders": DOUBLED})
    warehouse.day, warehouse.from_scratch = 14, lambda: original[1]
    return warehouse


def test_a_rollback_repairs_only_the_damaged_days_and_needs_no_checkout(doubled):
    doubled.write(orders="not a model at all")
    report = roll_back(doubled)
    assert doubled.ran == DAMAGED
    assert actions(report) == {
        "orders": "repair",
        "priced": "keep",
        "revenue": "repair",
        "counts": "keep",
        "total": "restate",
    }
    assert report.models[0].intervals == [("2025-03-10", "2025-03-13")]
    doubled.write(orders=ORDERS)
    doubled.assert_right()
    assert roll_back(doubled).outcome.status == "nothing_to_do"


def test_reverting_the_code_alone_leaves_wrong_rows_which_a_rollback_still_repairs(doubled):
    doubled.write(orders=ORDERS)
    assert any("--repair last" in warning for warning in doubled.apply().warnings)
    wrong = "SELECT DISTINCT DAY(o.day) FROM w.orders o JOIN src.sales s USING (id) WHERE amount <> units"
    assert sorted(doubled.sql(wrong)) == [(10,), (11,), (12,), (13,)]
    roll_back(doubled, undo=ledger(doubled).releases[1].id)
    assert doubled.ran == DAMAGED
    doubled.assert_right()


def test_rolling_forward_with_a_fix_gets_the_same_range(doubled):
    doubled.write(orders=ORDERS.replace("units AS", "COALESCE(units, 0) AS"))
    report = doubled.apply(repair="last")
    assert doubled.ran == DAMAGED
    assert {repair.name: repair.interval_count for repair in report.repairs} == {
        f"w.{name}": days for name, days in DAMAGED.items()
    }
    doubled.assert_right()
