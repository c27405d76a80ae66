from dataclasses import replace

import duckdb
import pytest
from sqlmesh.core.engine_adapter import create_engine_adapter

from planner.ci.records import PullRecord, PullRecords
from planner.documents.approval import ModelScope
from planner.domain.errors import PlannerError
from planner.mesh.project.state_database import AdapterDatabase

RECORD = PullRecord(
    number=1, commit="a", scope={"it's \\": ModelScope(category="breaking", action="rebuild", run=[(1, 2)])}
)


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture
def records(connection):
    return PullRecords(
        AdapterDatabase(create_engine_adapter(lambda: connection, "duckdb")), "records", "project"
    )


def test_reading_creates_nothing(records, connection):
    assert (records.get(1), records.open(), records.promoted_commit()) == (None, [], None)
    assert not connection.execute("FROM information_schema.tables").fetchall()


def test_a_record_is_replaced_outlives_its_pull_request_and_belongs_to_one_project(records):
    records.put(RECORD.model_copy(update={"commit": "earlier"}))
    records.put(RECORD)
    records.set_promoted_commit("c")
    assert (records.open(), records.promoted_commit()) == ([RECORD], "c")
    records.put(RECORD, is_open=False)
    assert (records.open(), records.get(1)) == ([], RECORD)
    assert replace(records, project="other").get(1) is None


@pytest.mark.parametrize(
    ("document", "said"),
    [('{"format_version": 2}', "Upgrade"), ('{"number": ', "damaged"), ("{}", "damaged")],
)
def test_a_newer_or_damaged_record_is_refused(records, connection, document, said):
    records.put(RECORD)
    connection.execute("UPDATE records.pull_requests SET document = ?", [document])
    with pytest.raises(PlannerError, match=said):
        records.get(1)
