"""With no ENV, a command means the config's `default_target_environment`."""

import json

import pytest

import planner
from tests.contract_files import odcs, registered
from tests.warehouse import full


@pytest.fixture
def project(warehouse):
    """Production holds 1, and the files say 2."""
    warehouse.configure("default_target_environment: Dev_Me\n")
    warehouse.build(registered(sales=odcs("name: id, logicalType: integer")), sales=full("SELECT 1 AS id"))
    warehouse.write(sales=full("SELECT 2 AS id"))
    return warehouse


def test_every_command_goes_to_the_default_environment(project, run):
    where, clock = ("-p", project.root), ("--execution-time", project.now)
    assert planner.plan(paths=project.root, execution_time=project.now).environment == "dev_me"
    for command in (
        ("apply", "--yes", *clock),
        ("verify", *clock),
        ("compare",),
        ("run", *clock),
        ("drift", *clock),
        ("triage", "w.sales", *clock),
        ("contracts", "check", "sales", *clock),
        ("releases",),
    ):
        _, output, errors = run(*command, *where, "--format", "json")
        assert output, errors
        assert json.loads(output)["environment"] == "dev_me", command
    assert project.sql("SELECT * FROM w.sales, w__dev_me.sales") == [(1, 2)]


def test_production_changes_only_where_it_is_named(project, run, tmp_path):
    common, saved = ("-p", project.root, "--execution-time", project.now), tmp_path / "plan.json"
    assert run("plan", "prod", "--save", saved, *common)[0] == 0
    assert run("apply", "--plan", saved, *common)[0] == 0
    for command in (("rollback",), ("rollback", "--undo", "last"), ("apply", "--repair", "last")):
        status, _, errors = run(*command, "--yes", *common)
        assert (status, "default_target_environment is dev_me" in errors) == (1, True)
    assert project.sql("FROM w.sales") == [(2,)]
    assert run("rollback", "--environment", "prod", "--yes", *common)[0] == 0
    assert project.sql("FROM w.sales") == [(1,)]
