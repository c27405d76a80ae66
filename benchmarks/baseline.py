"""Generates the benchmark's sources, and has stock SQLMesh build the warehouse on them."""

from __future__ import annotations

import sys
from pathlib import Path

import duckdb
from ruamel.yaml import YAML

from benchmarks.digests import DATABASE
from benchmarks.processes import run_probed, stock_apply
from benchmarks.workspace import built_once

WAREHOUSE = Path(__file__).parent / "warehouse"
SCHEMA = "dw"
NOW = "2024-01-01 01:00:00"
"""The first hour after the 365 days of data."""


def project_files() -> dict[str, str]:
    paths = [WAREHOUSE / "config.yaml", WAREHOUSE / "sources.sql", *WAREHOUSE.glob("models/*.sql")]
    return {path.relative_to(WAREHOUSE).as_posix(): path.read_text() for path in paths}


def baseline(work: Path, rows: int) -> Path:
    return built_once(work, f"warehouse-{rows}", project_files(), lambda project: build(project, rows))


def build(project: Path, rows: int) -> None:
    _generate_sources(project, rows)
    run = run_probed(project, stock_apply(NOW)).checked()
    print(f"Built {run.intervals:,} intervals from scratch in {run.seconds:.1f} s", file=sys.stderr)


def source_rows(project: Path) -> int:
    with duckdb.connect(project / DATABASE, read_only=True) as connection:
        return sum(len(connection.table(table)) for table in _source_tables(connection))


def _generate_sources(project: Path, rows: int) -> None:
    with duckdb.connect(project / DATABASE) as connection:
        connection.execute(f"SET VARIABLE rows = {rows:d}")
        connection.execute((project / "sources.sql").read_text())
        external_models = [
            {
                "name": table,
                "columns": {row[0]: row[1] for row in connection.sql(f"DESCRIBE {table}").fetchall()},
            }
            for table in _source_tables(connection)
        ]
    YAML().dump(external_models, project / "external_models.yaml")


def _source_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    listing = (
        "SELECT 'raw.' || table_name FROM information_schema.tables WHERE table_schema = 'raw' ORDER BY 1"
    )
    return [name for (name,) in connection.execute(listing).fetchall()]
