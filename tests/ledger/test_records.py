import json

import duckdb
import pytest
from sqlglot import exp, parse_one
from sqlmesh.core.engine_adapter import DuckDBEngineAdapter

from planner.domain.errors import PlannerError
from planner.ledger.records import Ledger
from planner.mesh.project.state_database import AdapterDatabase

# As the first format has them. Every later planner must still read these.
TABLES = """
CREATE SCHEMA kept;
CREATE TABLE kept.releases_format AS SELECT 1 AS version;
CREATE TABLE kept.releases (
  plan_id TEXT, previous_plan_id TEXT, environment TEXT, serial BIGINT, part TEXT, document TEXT
)
"""
RELEASE = {
    "format_version": 1,
    "id": "ab12cd34",
    "plan_id": "ab12cd34ef",
    "environment": "prod",
    "made_by": "apply",
    "at": "2025-03-11T02:00:00Z",
    "started_at": "2025-03-11T02:00:00.000Z",
    "models": [{"key": '"w"."a"', "name": "w.a", "category": "breaking", "action": "rebuild"}],
}
CONTENTS = {"format_version": 1, "snapshots": {'"w"."a"': ["7", "8"]}, "requirements": {}, "statements": []}
ENDING = {"format_version": 1, "status": "applied", "promoted": True, "ended_at": "2025-03-11T02:00:09.000Z"}


def ledger(*parts, then=""):
    database = AdapterDatabase(DuckDBEngineAdapter(duckdb.connect))
    for statement in filter(str.strip, f"{TABLES};{then}".split(";")):
        database.execute(parse_one(statement))
    rows = [("ab12cd34ef", None, "prod", 1, part, json.dumps(document)) for part, document in parts]
    database.execute(exp.insert(exp.values(rows), "kept.releases"))
    return Ledger(database, "kept")


def test_the_first_format_is_read():
    kept = ledger(("release", RELEASE), ("contents", CONTENTS), ("ending", ENDING))
    (release,) = kept.releases([head.plan_id for head in kept.heads()])
    assert (release.status, release.promoted, release.models[0].action) == ("applied", True, "rebuild")
    assert kept.contents(release.plan_id).snapshots == {'"w"."a"': ("7", "8")}


def test_a_release_with_no_end_is_interrupted_and_one_entered_twice_is_one():
    kept = ledger(("release", RELEASE), ("release", RELEASE))
    assert [release.status for release in kept.releases([h.plan_id for h in kept.heads()])] == ["interrupted"]


@pytest.mark.parametrize(
    ("document", "then", "message"),
    [
        (RELEASE, "INSERT INTO kept.releases_format VALUES (2)", "format 2.*Upgrade"),
        (RELEASE | {"format_version": 2}, "", "format 2.*Upgrade"),
        ({"format_version": 1}, "", "ab12cd34ef in kept.releases is damaged"),
    ],
)
def test_what_cannot_be_read_is_named(document, then, message):
    with pytest.raises(PlannerError, match=message):
        ledger(("release", document), then=then).releases(["ab12cd34ef"])
