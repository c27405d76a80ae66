"""The records of runs and the captures of the catalog stay bounded, and keep environments apart."""

from dataclasses import replace

import duckdb
import pytest
from sqlmesh.core.engine_adapter import DuckDBEngineAdapter

from planner.domain.catalog import Shape
from planner.domain.runs import ModelRun, Status
from planner.domain.times import Times
from planner.mesh.project.state_database import AdapterDatabase
from planner.operations.drift import records as catalogs
from planner.operations.run import records as runs


@pytest.fixture
def database():
    return AdapterDatabase(DuckDBEngineAdapter(duckdb.connect))


def test_each_model_keeps_its_latest_runs_however_seldom_it_runs(database, monkeypatch):
    monkeypatch.setattr(runs, "MODEL_RUNS_KEPT", 2)
    prod, dev = (runs.RunStore(database, "records", name) for name in ("prod", "dev"))
    seldom = ModelRun("a", "v1", Status.FAILED, Times.between(1, 2), 3, None, 0.25, "it's 'bad'", ended=9)
    prod.add(100, "failed", 1, [seldom])
    for rows in range(4):
        prod.add(200, "succeeded", 1, [ModelRun("b", "v1", Status.SUCCEEDED, Times.between(1, 2), rows=rows)])
    found = prod.by_model()
    assert found["a"] == [replace(seldom, run=1, at=100)]
    assert ([(run.run, run.rows) for run in found["b"]], dev.by_model()) == ([(4, 2), (5, 3)], {})


def test_an_unchanged_catalog_pushes_out_no_earlier_capture(database, monkeypatch):
    monkeypatch.setattr(catalogs, "CAPTURES_KEPT", 2)
    store = catalogs.CaptureStore(database, "records", "prod")
    for moment, column in enumerate("abccc"):
        store.add({"t": Shape("t", "duckdb", {column: "INT"})}, moment)
    assert store.captures() == [catalogs.Capture(2, 1, 1, 1), catalogs.Capture(3, 2, 4, 1)]
    assert store.catalog(store.captures()[0]) == {"t": Shape("t", "duckdb", {"b": "INT"})}
