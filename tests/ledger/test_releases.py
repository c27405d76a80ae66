import pytest

from planner.domain.errors import PlannerError, RefusedError
from planner.domain.request import Location
from planner.ledger.command import releases
from planner.ledger.text import releases_text
from tests.repository import Repo
from tests.warehouse import full

SHOPS = full("SELECT id, name AS label, region FROM src.shops")
NAMES = full("SELECT id, label FROM w.shops")
SECRET = "hunter2-very-secret"


def test_the_ledger_tells_who_released_what_and_when_a_column_last_changed(warehouse):
    def read(release=None, **arguments):
        return releases(Location((warehouse.root,)), release, **arguments)

    assert read().releases == []
    warehouse.configure(f'variables: {{token: {SECRET}}}\nafter_all: ["SELECT @token AS t"]\n')
    warehouse.write({".gitignore": "*.duckdb\n"}, shops=SHOPS, names=NAMES)
    commit = Repo(warehouse.root).commit()
    warehouse.apply(reason=f"The first, with {SECRET}")
    warehouse.build(shops=SHOPS.replace("name AS", "UPPER(name) AS"))
    assert [release.made_by for release in read().releases] == ["sqlmesh", "apply"]
    warehouse.write(names=NAMES.replace("label", "label AS title"))
    warehouse.apply()
    warehouse.write(
        names=full("SELECT id, region AS title FROM w.shops", "audits not_null(columns := title)")
    )
    with pytest.raises(RefusedError):
        warehouse.apply()

    report = read()
    failed, renamed, stock, first = report.releases
    assert (failed.status, failed.promoted, report.current) == ("failed", False, renamed.id)
    assert "not_null" in failed.error
    assert (first.at, first.commit, first.dirty, renamed.dirty) == (
        "2025-03-11T02:00:00Z",
        commit,
        False,
        True,
    )
    assert first.approval.reason == "The first, with ***"
    assert {"sqlmesh", "sqlglot", "duckdb", "python"} <= first.dependencies.keys()
    assert [(model.name, model.action) for model in renamed.models] == [("w.names", "derive")]
    assert len(read(renamed.id[:5]).versions) == 4
    assert SECRET not in str(warehouse.sql("FROM sqlmesh_planner.releases"))

    history = read(column="w.names.TITLE")
    assert [(c.release, c.column, c.change) for c in history.column.changes] == [
        (renamed.id, "title", "renamed"),
        (stock.id, "label", "modified"),
        (first.id, "label", "added"),
    ]
    assert (history.column.last_changed.release, history.column.last_changed.via) == (
        stock.id,
        ["w.shops.label"],
    )
    assert "by stock SQLMesh" in releases_text(history, width=80).plain
    assert [release.id for release in read(model="w.shops").releases] == [stock.id, first.id]
    assert read(column="Names.title").column == history.column
    with pytest.raises(PlannerError, match="Did you mean title"):
        read(column="w.names.titel")
