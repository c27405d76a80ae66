"""`contracts check` and `contracts history` on a real project."""

import json

from planner.output.webhook import VARIABLE
from tests.checking import (
    CONTRACT,
    FILES,
    FRESH,
    MODELS,
    assert_table_is_checked_and_split,
    contracts,
    failures,
)
from tests.repository import Repo
from tests.warehouse import full
from tests.webhook import SECRET, receiver


def test_a_table_is_checked_and_split_with_no_row_lost(warehouse, capfd):
    warehouse.build(FILES, **MODELS)
    assert_table_is_checked_and_split(warehouse, capfd)

    status, _, errors = contracts(
        capfd, "check", "sales", "-p", warehouse.root, "--quarantine", "--into", "a.b"
    )
    assert (status, "is not a schema's name" in errors) == (2, True)

    # The deployed table is what counts, in the environment that is named.
    warehouse.write(
        sales=full("SELECT id, day, shop_id, units::BIGINT AS units, price AS cost, method FROM src.sales")
    )
    warehouse.stock_apply("dev")
    arguments = ("--environment", "dev", "--quarantine", "-p", warehouse.root, "--format", "json")
    report = json.loads(contracts(capfd, "check", "sales", *arguments)[1])
    found = {check["id"]: check["status"] for check in report["checks"]}
    assert [
        found[name] for name in ("column-retyped:units", "column-missing:price", "column-extra:cost")
    ] == ["failed"] * 3
    assert (found["not_null:price"], found["freshness:day"]) == ("skipped", "failed")
    assert report["quarantine"] == {
        "passed": "planner_quarantine__dev.sales_passed",
        "passed_rows": 0,
        "quarantined": "planner_quarantine__dev.sales_quarantined",
        "quarantined_rows": 95,
    }


def test_each_run_is_recorded_and_only_failures_reach_the_webhook(warehouse, capfd, monkeypatch, tmp_path):
    warehouse.write(FILES, **MODELS)
    commit = Repo(warehouse.root, {".gitignore": "*.duckdb*\n.cache\nlogs\n"}).git("rev-parse", "HEAD")
    data = tmp_path / "sales.csv"
    common = ("-p", warehouse.root)
    assert contracts(capfd, "history", *common)[:2] == (
        0,
        "No check is recorded. Run `planner contracts check NAME`.\n",
    )

    def check(*rows):
        data.write_text("\n".join(["id,day,shop_id,units,price,method", *rows]))
        return contracts(capfd, "check", "sales", "--data", data, "--execution-time", FRESH, *common)

    with receiver() as hook:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv(VARIABLE, hook.url)
        assert check("1,2025-03-20,,1,2.50,card", "2,2025-03-20,,1,2.50,cash")[0] == 0
        status, output, errors = check("1,2025-03-20,,1,2.50,card", "2,2025-03-20,,1,2.50,hushed")
        assert (status, "method is not one of card, cash in 1 row (line 3)" in output) == (1, True)
        status, _, errors = check("1,04/03/2025,,1,2.50,card")
        assert (status, "sales.csv:2" in errors, "04/03/2025" in errors, "--date-order" in errors) == (
            2,
            True,
            True,
            True,
        )
        status, _, errors = contracts(capfd, "check", "sales", *common)
        assert (status, "w.sales has not been built in prod" in errors) == (2, True)

    output = contracts(capfd, "history", "--format", "json", *common)[1]
    runs = json.loads(output)["runs"]
    assert [run["outcome"] for run in runs] == ["error", "error", "failed", "passed"]
    assert {(run["version"], run["commit"], run["dirty"]) for run in runs} == {("1.10", commit, False)}
    assert [body["report"] for body in hook.bodies] == runs[2::-1]
    assert not any(private in output for private in (SECRET, "hushed", "04/03/2025"))
    listing = contracts(capfd, "history", "sales", *common)[1]
    assert f"2025-03-21 02:00  sales@1.10  {commit[:7]}  failed   1 of 2" in listing
    assert contracts(capfd, "history", "sales@1", *common)[1] == listing
    assert "Did you mean sales?" in contracts(capfd, "history", "sale", *common)[2]


def test_a_file_is_checked_with_no_project_and_a_check_that_cannot_run_passes_nothing(
    tmp_path, capfd, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "contracts").mkdir()
    for name, text in {**FILES, "contracts/sales.yml": CONTRACT.replace("^\\w+$", "^(?!x)")}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "sales.csv").write_text(
        "id,day,shop_id,units,price,method\n1,2025-03-20,,1,2,card\n2,2025-03-20,,1,2,cash\n"
    )
    arguments = ("--data", "sales.csv", "--quarantine", "--execution-time", FRESH, "--format", "json")
    status, output, errors = contracts(capfd, "check", "sales", *arguments)
    assert (status, set(failures(json.loads(output)))) == (2, {"pattern:method", "reference:shop_id"})
    assert "not recorded" in errors and "No row was passed on" in errors
    assert not (tmp_path / "quarantine").exists()

    status, output, errors = contracts(capfd, "check", "sales", "--format", "json")
    assert (status, json.loads(output)["outcome"], "holds no SQLMesh project" in errors) == (2, "error", True)
