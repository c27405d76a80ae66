from dataclasses import replace

import duckdb
import pytest
from pydantic import BaseModel
from sqlglot import exp, parse_one
from sqlmesh.core.engine_adapter import DuckDBEngineAdapter

from planner.domain.errors import PlannerError
from planner.mesh.project.state_database import AdapterDatabase
from planner.store.tables import Layout, Tables, read_document

FIRST = Layout("notes", "notes_format", {"notes": {"order": "bigint", "body": "long_text"}})


def add_team(tables):
    tables.database.execute(parse_one("ALTER TABLE kept.notes ADD COLUMN team TEXT"))


def list_teams(tables):
    tables.database.create_table(tables.table("teams"), {"name": "text"})
    tables.insert("teams", [("finance",)])


def fail(tables):
    tables.delete("notes", exp.true())
    raise OSError("the disk is full")


THIRD = replace(
    FIRST,
    tables={"notes": {**FIRST.tables["notes"], "team": "text"}, "teams": {"name": "text"}},
    migrations=(add_team, list_teams),
)


@pytest.fixture
def database():
    return AdapterDatabase(DuckDBEngineAdapter(duckdb.connect))


def test_reading_deleting_and_inserting_nothing_create_nothing(database):
    tables = Tables(database, "kept", FIRST)
    tables.delete("notes", exp.true())
    tables.insert("notes", [])
    assert not tables.rows("notes")
    assert not database.fetch(parse_one("SELECT * FROM information_schema.tables"))


def test_any_text_can_be_stored(database):
    tables = Tables(database, "kept", FIRST)
    tables.insert("notes", [(1, "it's \\ @m ü"), (2, "a\0b\udcff"), (3, None)])
    assert sorted(tables.rows("notes")) == [(1, "it's \\ @m ü"), (2, "a b?"), (3, None)]


def test_an_older_format_is_migrated_once_and_keeps_its_rows(database):
    Tables(database, "kept", FIRST).insert("notes", [(1, "old")])
    Tables(database, "kept", THIRD).insert("notes", [(2, "new", "sales")])
    again = Tables(database, "kept", THIRD)
    assert sorted(again.rows("notes")) == [(1, "old", None), (2, "new", "sales")]
    assert again.rows("teams") == [("finance",)]
    with pytest.raises(PlannerError, match=r"notes in the schema kept have format 3.*up to 1.*Upgrade"):
        Tables(database, "kept", FIRST).rows("notes")


def test_new_tables_start_at_the_latest_format(database):
    Tables(database, "kept", THIRD).insert("notes", [(1, "new", "sales")])
    assert not Tables(database, "kept", THIRD).rows("teams")


def test_a_failed_migration_loses_nothing_and_resumes_at_its_own_step(database):
    Tables(database, "kept", FIRST).insert("notes", [(1, "old")])
    with pytest.raises(PlannerError, match="from format 2 to 3, and stay as they were: the disk is full"):
        Tables(database, "kept", replace(THIRD, migrations=(add_team, fail))).rows("notes")
    assert Tables(database, "kept", THIRD).rows("notes") == [(1, "old", None)]


class Note(BaseModel):
    format_version: int
    bodies: list[str]


@pytest.mark.parametrize("text", ['{"text": "a"}', '{"format_version": 2, "body": "a"}', '{"format_version": 3, "bodies": ["a"]}'])  # fmt: skip
def test_a_document_is_upgraded_from_any_earlier_format(text):
    upgrades = (lambda old: {"body": old["text"]}, lambda old: {"bodies": [old["body"]]})
    assert read_document(Note, text, "kept.notes", upgrades) == Note(format_version=3, bodies=["a"])
