"""A contract's life in a real project: a break ships as a new version, and a column is renamed in steps."""

import json

import pytest
from click.testing import CliRunner

from planner.cli import planner as cli
from tests.ci.github.server import GitHub
from tests.ci.github.team import Team
from tests.contract_files import waiver
from tests.warehouse import Warehouse, actions, daily, model, view

ORDERS = daily(
    "SELECT id, day, price AS amount FROM src.sales WHERE $BATCH",
    "grain id",
    "audits not_null(columns := id)",
)
TOTALS = daily("SELECT day, COUNT(*)::INT AS orders FROM w.orders WHERE $BATCH GROUP BY day")
REPORT = "SELECT day, SUM(amount) FROM w.orders_v1 GROUP BY day"
REGISTRY = "contracts/registry.yml"


def consumers(pin, query):
    return {
        "contracts/consumers.yml": f"consumers:\n  board: {{owner: finance, pin: {pin}, query: '{query}'}}\n"
    }


def contracts(warehouse, *arguments):
    arguments = ["contracts", *arguments, "-p", str(warehouse.root), "--format", "json"]
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    # The harness builds from scratch what it knows to have been written.
    for file in (*warehouse.root.glob("models/*"), *warehouse.root.glob("contracts/*")):
        warehouse.write({file.relative_to(warehouse.root).as_posix(): file.read_text()})
    return json.loads(result.stdout)


def edit(warehouse, path, old, new):
    assert old in warehouse.files[path]
    warehouse.write({path: warehouse.files[path].replace(old, new)})


def refused(report):
    return {finding.rule for finding in report.refusals}


@pytest.fixture
def shop(warehouse):
    warehouse.write(orders=ORDERS, totals=TOTALS)
    contracts(warehouse, "init", "w.orders", "--owner", "analytics")
    return warehouse


def test_a_break_ships_as_v2_while_a_consumer_stays_on_v1_which_is_later_retired(shop):
    shop.write(consumers("orders@1.0", REPORT.replace("_v1", "")))
    assert shop.apply().outcome.status == "applied"

    # The prerelease. The first version takes its stored rows along, and its reader is not rebuilt.
    contracts(shop, "add-version", "orders")
    edit(shop, "models/orders_v2.sql", "AS amount", "AS amount_usd")
    edit(shop, "contracts/orders_v2.odcs.yaml", "name: amount", "name: amount_usd")
    report = shop.apply()
    assert (report.outcome.status, shop.ran, actions(report)["totals"]) == (
        "applied",
        {"orders_v2": 10},
        "reuse",
    )
    assert shop.tables()["orders"] == shop.tables()["orders_v1"]
    assert "audit-removed" not in report.model_dump_json()

    # `latest` cannot move under a pinned consumer that reads the view.
    contracts(shop, "set-latest", "orders", "2")
    assert "pin-mismatch:orders:board" in refused(shop.plan())
    notice = "  deprecations:\n    - {version: 1, owner: analytics, date: 2025-03-12}\n"
    shop.write({**consumers("orders@1.0", REPORT), REGISTRY: shop.files[REGISTRY] + notice})
    report = shop.apply()
    assert report.outcome.status == "applied"
    assert "deprecated-read:orders@1:board" in {finding.id for finding in report.contracts.findings}

    # Stock SQLMesh keeps both versions current.
    shop.run_until(12)
    tables = shop.tables()
    assert tables["orders"] == tables["orders_v2"] and tables["orders"][0][-1][0] == "amount_usd"
    assert sorted(shop.sql(REPORT)) == sorted(
        shop.sql("SELECT day, SUM(price) FROM src.sales WHERE day < '2025-03-12' GROUP BY day")
    )

    shop.write({REGISTRY: 'orders: {current: "2.0", path: contracts/orders_v2.odcs.yaml}\n'}, orders_v1=None)
    assert refused(shop.plan()) == {
        "notice-running:orders@1",
        "pin-unserved:orders:board",
        "consumer-broken:w.orders_v1:board",
    }
    shop.day = 13
    shop.write(consumers("orders@2.0", REPORT.replace("amount", "amount_usd").replace("_v1", "_v2")))
    assert shop.apply().outcome.status == "applied"
    assert set(shop.tables()) == {"orders", "orders_v2", "totals"}
    shop.assert_right()


def test_a_rename_in_steps_is_held_to_agreeing_columns_and_a_consumers_results(shop):
    gate = {"planner.yaml": "gates: {consumers: [board]}"}
    shop.write({**consumers("orders@1.0", REPORT.replace("_v1", "")), **gate})
    shop.apply()
    notice = "  deprecations:\n    - {column: amount, replaced_by: amount_usd, owner: analytics, date: 2025-03-20}\n"
    column = "      - {name: amount_usd, physicalType: 'DECIMAL(9, 2)'}\n"
    path, log = "contracts/orders.odcs.yaml", "contracts/CHANGELOG.md"
    shop.write(
        {
            REGISTRY: shop.files[REGISTRY] + notice,
            path: shop.files[path] + column,
            log: shop.files[log] + "## orders 1.1\n",
        }
    )
    edit(shop, REGISTRY, "1.0", "1.1")
    edit(shop, path, '"1.0"', '"1.1"')

    def expanded(old, new):
        shop.write(
            orders=ORDERS.replace(
                "price AS amount", f"{old}::DECIMAL(9, 2) AS amount, {new}::DECIMAL(9, 2) AS amount_usd"
            )
        )
        return shop.apply()

    report = expanded("price", "ROUND(price)")
    assert report.outcome.status == "stopped"
    assert [finding.id for finding in report.contracts.data_findings] == ["columns-disagree:orders.amount"]

    report = expanded("ROUND(price)", "ROUND(price)")
    assert report.outcome.status == "stopped"
    assert [(gate.subject, gate.status) for gate in report.comparison.gates] == [("consumer board", "failed")]

    assert expanded("price", "price").outcome.status == "applied"
    (migration,) = shop.plan().migrations
    assert (migration.step, migration.differing_rows, migration.readers) == (
        "migrate",
        0,
        ["the consumer board (finance)"],
    )


def test_the_comment_names_an_owner_whose_consumer_the_pull_request_unregisters(tmp_path, template):
    warehouse = Warehouse(tmp_path / "repository" / "project", template)
    entry = "consumers: {board: {owner: finance, model: w.orders, columns: [amount]}}"
    warehouse.build({"contracts/consumers.yml": entry}, orders=ORDERS)
    with GitHub() as github:
        team = Team(warehouse, github, tmp_path)
        team.open(
            1, {"contracts/consumers.yml": "consumers:"}, orders=ORDERS.replace("AS amount", "AS total")
        )
        team.check(1, action="opened")
        assert "Owners who are hit: finance (board)." in team.comment(1)


def test_a_gate_stays_with_the_name_when_its_table_moves_behind_a_view(warehouse):
    warehouse.build({"planner.yaml": "gates: {models: {w.orders: {row_count: 0}}}"}, orders=ORDERS)
    warehouse.write(orders_v1=ORDERS, orders=view("SELECT * FROM w.orders_v1 WHERE id > 7"))
    assert warehouse.apply().outcome.status == "stopped"
    warehouse.write(orders=view("SELECT * FROM w.orders_v1"))
    assert warehouse.apply().outcome.status == "applied"


def found(report):
    return {finding.id for finding in report.contracts.findings}


def test_a_released_name_is_not_broken_by_taking_the_contract_off_it(shop):
    shop.apply()
    contract, narrowed = "contracts/orders.odcs.yaml", ORDERS.replace(", price AS amount", "")

    def planned(files=None, **models):
        released = dict(shop.files)
        shop.write(files, **models)
        report = shop.plan()
        shop.write({**dict.fromkeys(shop.files), **released})
        return report

    moved = {contract: shop.files[contract].replace("w.orders", "w.sales")}
    assert refused(planned(moved, orders=narrowed, sales=ORDERS)) == {"column-missing:orders.amount"}
    assert not refused(planned(moved, sales=ORDERS))
    assert found(planned(moved, orders=None, totals=None, sales=ORDERS)) == {"name-removed:orders:w.orders"}
    lost = {contract: None, **waiver("path-missing:orders")}
    assert refused(planned(lost, orders=narrowed)) == {"column-missing:orders.amount"}

    embedded = model("EMBEDDED", "SELECT id, day, price AS amount FROM src.sales")
    assert refused(planned(consumers("orders", "SELECT id FROM w.orders"), orders=embedded)) == {
        "model-missing:orders",
        "consumer-broken:orders:board",
    }

    renamed = {path: shop.files[path].replace("orders:", "sales:") for path in (REGISTRY, contract)}
    renamed["contracts/CHANGELOG.md"] = "## sales 1.0\n"
    assert not refused(planned(renamed))
    renamed[contract] = renamed[contract].replace("primaryKey: true", "primaryKey: false")
    assert "needs-major:sales:grain-removed" in refused(planned(renamed))

    contracts(shop, "add-version", "orders")
    contracts(shop, "set-latest", "orders", "2")
    shop.apply()
    unlisted = {REGISTRY: 'orders: {current: "2.0", path: contracts/orders_v2.odcs.yaml}\n'}
    assert not refused(planned(unlisted))
    assert refused(planned(unlisted, orders_v1=narrowed)) == {"column-missing:orders@1.amount"}
    assert "name-removed:orders:w.orders" in found(planned(unlisted, orders=None, totals=None))
    partial = view("SELECT id, day FROM w.orders_v2")
    assert refused(planned({REGISTRY: None}, orders=partial)) == {"column-missing:orders.amount"}


def test_a_plan_warns_when_the_first_version_does_not_take_the_stored_rows(shop):
    shop.apply()
    contracts(shop, "add-version", "orders")
    assert not found(shop.plan())
    edit(shop, "models/orders_v1.sql", "WHERE", "WHERE id > 3 AND")
    assert "history-not-carried:orders@1" in found(shop.plan())
