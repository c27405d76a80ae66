"""`run`, `drift` and `triage` on a real project, from the command line."""

import json
from unittest import mock

import pytest
from sqlmesh.core.snapshot import SnapshotEvaluator
from sqlmesh.core.state_sync import EngineAdapterStateSync

from tests.pipeline import built_pipeline, command_line, load
from tests.shop import everything
from tests.warehouse import Warehouse, full, model, view
from tests.webhook import receiver

RULES = """
reconciliation:
  store_rows:
    model: w.orders
    where: id % 1000 >= 500
    query: SELECT COUNT(*) FROM raw.store_orders WHERE day BETWEEN @start_date AND @end_date
  all_takings:
    model: w.takings
    total: Amount
    tolerance: 1%
    query: SELECT SUM(amount) + 20 FROM w.orders
"""
CONTRACTS = {
    "contracts/registry.yml": 'revenue: {current: "1.0", path: contracts/revenue.yaml}',
    "contracts/revenue.yaml": """
apiVersion: v3.1.0
kind: DataContract
id: revenue
version: "1.0"
status: active
schema:
  - name: revenue
    physicalName: w.revenue
    properties: [{name: day, logicalType: date}, {name: revenue, logicalType: number}]
""",
    "contracts/consumers.yml": """
consumers:
  month_end: {owner: finance, pin: revenue@1.0, columns: [revenue]}
  calendar: {owner: growth, pin: revenue@1.0, columns: [day]}
""",
}


@pytest.fixture
def pipeline(tmp_path, template):
    return built_pipeline(tmp_path / "project", template)


@pytest.fixture
def planner(pipeline, monkeypatch, capfd):
    return command_line(pipeline, monkeypatch, capfd)


@pytest.fixture
def report(planner):
    def report(*arguments, status):
        found, output, errors = planner(*arguments, "--format", "json")
        assert found == status, errors + output
        return json.loads(output)

    return report


def causes(report):
    return [(cause["name"], cause["symptom"]) for cause in report["causes"]]


def test_triage_names_the_one_source_that_loaded_nothing_today(pipeline, planner, report):
    load(pipeline, [11], web_orders=0)
    pipeline.run_until(12)
    assert pipeline.sql("SELECT COUNT(*) FROM w.revenue WHERE day = '2025-03-11' AND revenue > 0") == [(1,)]
    before = everything(pipeline)

    found = report("triage", "w.revenue", status=1)
    assert causes(found) == [("raw.web_orders", "empty")]
    assert found["causes"][0]["path"] == ["raw.web_orders", "w.web", "w.orders", "w.takings", "w.revenue"]
    assert (
        found["causes"][0]["message"] == "It has no rows for 2025-03-11 (by placed_at), where 60 are usual."
    )
    assert found["victims"] == ["w.web", "w.orders", "w.takings", "w.revenue"]
    assert {node["name"] for node in found["nodes"] if node["verdict"] == "healthy"} == {
        "raw.store_orders", "raw.refunds", "w.refunds", "raw.rates", "w.rates",
    }  # fmt: skip
    assert everything(pipeline) == before

    counts = {
        "web_orders": (60, 0),
        "store_orders": (90, 90),
        "refunds": (0, 12),
        "clicks": (5, 0),
        "campaigns": (0, 0),
    }
    runs = [
        (f"raw.{name}", day, rows)
        for name, both in counts.items()
        for day, rows in zip((11, 12), both, strict=True)
    ]
    values = ", ".join(
        f"('{name}', '2025-03-{day}', 'success', {rows}, '2025-03-{day} 01:00:00')"
        for name, day, rows in runs
    )
    pipeline.sql(
        f"CREATE TABLE raw.loads AS FROM (VALUES {values}) AS t(table_name, run_date, status, rows_written, finished_at)"
    )
    lines = [f"{name.upper()};{day}.03.2025;Success;{rows};{day}.03.2025 01:00" for name, day, rows in runs]
    saved = [
        "\ufeffLoads of March;;;;",
        "Table_Name;Run_Date;Status;Rows_Written;Finished_At",
        *lines,
        ";;;;",
    ]
    (pipeline.root / "loads.csv").write_bytes("\r\n".join(saved).encode())
    for log in ("raw.loads", "loads.csv"):
        found = report("triage", "w.revenue", "--ingestion-log", log, status=1)
        assert causes(found) == [("raw.web_orders", "empty")]
        assert (
            "for 2025-03-12 (finished 2025-03-12 01:00), succeeded and wrote nothing"
            in found["causes"][0]["message"]
        )
    status, _, errors = planner("triage", "w.revenue", "--ingestion-log", "raw.refunds")
    assert (status, "has no column table_name, run_date, status, rows_written" in errors) == (2, True)


def test_a_run_is_recorded_and_reconciled_and_a_retry_hides_nothing(pipeline, report, monkeypatch):
    pipeline.write({"planner.yaml": RULES})
    load(pipeline, [11])
    pipeline.day = 12
    run = report("run", status=0)
    rows = {
        "w.web": None,
        "w.orders": 150,
        "w.takings": 1,
        "w.refunds": 12,
        "w.rates": 11,
        "w.revenue": 1,
        "w.traffic": 0,
    }
    assert {entry["name"]: entry["rows"] for entry in run["models"]} == rows
    assert [(rule["status"], rule["actual"], rule["expected"]) for rule in run["reconciliations"]] == [
        ("passed", "90", "90"),
        ("passed", "26400.00", "26420.00"),
    ]
    stored = "SELECT status, row_count, milliseconds > 0 FROM sqlmesh_planner.model_runs WHERE model LIKE '%\"orders\"'"
    assert pipeline.sql(stored) == [("succeeded", 150, True)]
    assert report("triage", "w.revenue", status=0)["causes"] == []

    pipeline.sql("INSERT INTO raw.store_orders VALUES (11999, '2025-03-11', 20, 1)")
    with receiver() as hook:
        monkeypatch.setenv("PLANNER_WEBHOOK_URL", hook.url)
        again = report("run", status=1)
    monkeypatch.delenv("PLANNER_WEBHOOK_URL")
    assert (again["status"], again["run"], again["captured"]["number"]) == ("nothing_to_do", 2, 1)
    assert hook.bodies[0]["findings"] == [
        "store_rows: The row count of w.orders for 2025-03-11 is 90, and the query gives 91: 1 apart."
    ]
    assert causes(report("triage", "w.revenue", status=1)) == [("w.orders", "unreconciled")]


def test_drift_reports_two_dropped_and_two_retyped_columns_and_no_addition(pipeline, planner, report):
    status, _, errors = planner("drift", "--from", "1")
    assert (status, "--capture" in errors, report("drift", status=0)["old"]) == (2, True, "declared")
    assert report("drift", "--capture", status=0)["captured"]["number"] == 1
    pipeline.sql("""
        ALTER TABLE raw.web_orders DROP coupon;
        ALTER TABLE raw.refunds DROP amount;
        ALTER TABLE raw.store_orders ALTER amount TYPE DOUBLE;
        ALTER TABLE raw.clicks ALTER day TYPE TEXT;
        ALTER TABLE raw.web_orders ADD device TEXT;
        ALTER TABLE raw.campaigns ADD budget INT;
    """)
    pipeline.write(CONTRACTS)
    expected = {
        ("column_dropped", "raw.web_orders", "coupon"): [],
        ("column_dropped", "raw.refunds", "amount"): ["w.refunds.amount", "w.revenue.revenue"],
        ("type_changed", "raw.store_orders", "amount"): [
            "w.orders.amount",
            "w.takings.amount",
            "w.revenue.revenue",
        ],
        ("type_changed", "raw.clicks", "day"): ["w.traffic.day", "w.traffic.None"],
    }
    for against in ([], ["--sources"]):
        found = report("drift", *against, status=1)
        assert (len(found["findings"]), found["quiet_additions"]) == (4, 2)
        assert {
            (each["change"], each["table"], each["column"]): [
                f"{k['model']}.{k['column']}" for k in each["downstream"]
            ]
            for each in found["findings"]
        } == expected
        (lost,) = (each for each in found["findings"] if each["table"] == "raw.refunds")
        assert [each["name"] for each in (*lost["contracts"], *lost["consumers"])] == ["revenue", "month_end"]

    pipeline.day = 12
    run = report("run", status=1)
    statuses = {entry["name"]: entry["status"] for entry in run["models"]}
    assert (statuses["w.refunds"], statuses["w.revenue"], statuses["w.orders"]) == (
        "failed",
        "skipped",
        "succeeded",
    )
    # The failed run took no capture, so the drift still shows.
    assert (len(run["drift"]), run["captured"]) == (4, None)
    assert len(report("drift", "--additions", "--capture", status=1)["findings"]) == 6
    assert report("drift", status=0)["earlier_drift"]["number"] == 1
    assert len(report("drift", "--to", "last", status=1)["findings"]) == 4
    found = report("triage", "w.refunds", status=1)
    assert (causes(found), found["victims"]) == ([("raw.refunds", "drift")], ["w.refunds"])


def test_a_selector_that_matches_nothing_does_not_pass_in_silence(planner):
    status, _, errors = planner("run", "--select-model", "+takings")
    assert (status, "Did you mean w.takings?" in errors) == (2, True)
    status, output, _ = planner("run", "--select-model", "tag:hourly", "--skip-janitor")
    assert (status, "tag:hourly matches no model of prod" in output) == (0, True)


def test_an_interrupted_run_is_recorded_as_such(pipeline, planner):
    pipeline.day = 12
    with mock.patch.object(SnapshotEvaluator, "evaluate", side_effect=KeyboardInterrupt):
        assert planner("run", "--select-model", "w.takings", "--skip-janitor")[0] != 0
    assert pipeline.sql("SELECT status FROM sqlmesh_planner.runs") == [("interrupted",)]
    assert pipeline.sql("SELECT status, COUNT(*) FROM sqlmesh_planner.model_runs GROUP BY 1") == [
        ("interrupted", 3)
    ]


def test_a_run_stops_with_the_status_asked_for_when_the_environment_is_updated(pipeline, report):
    pipeline.day = 12
    read = EngineAdapterStateSync.get_environment
    with mock.patch.object(SnapshotEvaluator, "evaluate", return_value=None) as evaluate:

        def replanned(state, name):
            found = read(state, name)
            return found.copy(update={"plan_id": "another"}) if evaluate.called else found

        with mock.patch.object(EngineAdapterStateSync, "get_environment", replanned):
            run = report("run", "--skip-janitor", "--exit-on-env-update", 7, status=7)
    assert (run["status"], run["passed"]) == ("interrupted", False)
    assert {entry["status"] for entry in run["models"]} == {"succeeded", "interrupted"}


def test_triage_finds_a_source_whose_time_column_is_hard_to_follow(tmp_path, template, monkeypatch, capfd):
    warehouse = Warehouse(tmp_path / "project", template)
    warehouse.sql("""
        CREATE TABLE src.tills AS SELECT id, day::TEXT AS ds FROM src.sales WHERE day < '2025-03-10';
        CREATE TABLE src.paid AS SELECT id, day AS updated_at, day AS paid_at FROM src.sales WHERE day < '2025-03-10';
    """)
    warehouse.build(
        tills=view("SELECT id, CAST(ds AS DATE) AS day FROM src.tills"),
        both=model("EMBEDDED", "SELECT id, day FROM w.tills UNION ALL SELECT id, day FROM src.sales"),
        joined=full("SELECT b.day, COUNT(p.id) AS n FROM w.both AS b LEFT JOIN src.paid AS p ON p.id = b.id GROUP BY 1"),
        paid=full("SELECT s.day, h.name FROM src.sales AS s JOIN src.shops AS h ON h.id = s.shop_id LEFT JOIN src.paid AS p ON p.id = s.id WHERE p.id > 0 OR s.id > 0"),
    )  # fmt: skip
    planner = command_line(warehouse, monkeypatch, capfd)
    joined, paid = (json.loads(planner("triage", n, "--format", "json")[1]) for n in ("joined", "w.paid"))
    assert causes(joined) == [("src.tills", "empty")]
    assert (causes(paid), paid["undated"]) == ([("src.paid", "empty")], ["src.shops"])
    assert "(by paid_at)" in paid["causes"][0]["message"]
