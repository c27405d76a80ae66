"""What a pull request is told holds no value of a row."""

import pytest

from planner.workflows.ci import annotations_of
from tests.github.server import GitHub
from tests.github.team import Team
from tests.warehouse import Warehouse, full

PEOPLE = """
CREATE TABLE src.people AS FROM (VALUES (1, 'alice@example.org', 73519), (2, 'bob@example.org', 4)) AS t(id, email, pay)
"""
PAY = "SELECT id::INT AS id, pay::INT AS pay FROM src.people"
PYTHON = """
from sqlmesh import model

@model("w.b", kind="FULL", columns={"id": "int"})
def execute(context, **kwargs):
    raise ValueError("cannot place\\n" + context.fetchdf("SELECT MIN(email) AS e FROM src.people").e[0])
"""
UNIT_TEST = """
test_pay:
  model: w.pay
  inputs: {src.people: [{id: 1, pay: 73519}]}
  outputs: {query: [{id: 1, pay: 5}]}
"""
SETTINGS = "ci: {review: {categories: []}}\n"


@pytest.fixture
def team(tmp_path, template):
    warehouse = Warehouse(tmp_path / "repository" / "project", template)
    warehouse.sql(PEOPLE)
    gates = "gates:\n  models:\n    w.pay: {totals: {pay: 0}}\n"
    warehouse.build({"planner.yaml": SETTINGS + gates}, pay=full(PAY, "grain id"))
    with GitHub() as github:
        yield Team(warehouse, github, tmp_path)


def test_no_error_test_or_figure_shows_a_row(team):
    changes = {
        "ConversionException (could not convert string)": {
            "models/b.sql": full("SELECT email::INT AS id FROM src.people").replace("$NAME", "b")
        },
        "ValueError": {"models/b.py": PYTHON},
        "test_pay": {"tests/test_pay.yaml": UNIT_TEST},
        "too few values": {
            "models/pay.sql": full(PAY.replace("pay::INT", "pay::INT + 1"), "grain id").replace(
                "$NAME", "pay"
            )
        },
        "no_such_function": {
            "models/b.sql": full("SELECT no_such_function(1) AS id").replace("$NAME", "b"),
        },
    }
    for number, (expected, files) in enumerate(changes.items(), 1):
        team.open(number, files)
        report = team.check(number)
        assert report.status in ("failed", "error") and expected in team.comment(number)
        told = [team.comment(number), team.summary, *annotations_of(report), report.model_dump_json()]
        for value in ("alice", "73519", "73,519", "73520", "73523", "73,523"):
            assert value not in str(told)
