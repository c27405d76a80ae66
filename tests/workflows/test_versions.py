"""A contract's life in a real project: a break ships as a new version, and a column is renamed in steps."""

import json

import pytest
from click.testing import CliRunner

from planner.cli import planner as cli
from tests.github.server import GitHub
from tests.github.team import Team
from tests.warehouse import Warehouse, actions, daily, view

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
