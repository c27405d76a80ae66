"""How the time of `diff` and `plan` grows with one query's size: python -m benchmarks.sizes [SHAPE...]"""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Final

import click

import planner
from benchmarks.processes import run_python
from benchmarks.tables import machine, markdown

SCHEMA: Final = "- name: src.t\n  columns: {id: INT, ds: DATE, qty: INT}\n"
_CONFIG: Final = """
gateways: {{local: {{connection: {{type: duckdb, database: '{database}'}}}}}}
model_defaults: {{dialect: duckdb, start: '2024-01-01'}}
"""
_DAILY: Final = "MODEL (name w.{}, kind INCREMENTAL_BY_TIME_RANGE (time_column ds));\n{}"
_BATCH: Final = "ds BETWEEN @start_date AND @end_date"
_NOW: Final = "2024-01-11"
# The edit puts the second in the place of the first.
BEFORE: Final = "qty AS qty"
AFTER: Final = "CASE WHEN ds >= '2024-01-09' THEN qty * 2 ELSE qty END AS qty"


def _over(body: str, ctes: Iterable[str] = ()) -> str:
    return (
        ",\n".join([f"WITH t0 AS (SELECT id, ds, {BEFORE} FROM src.t WHERE {_BATCH})", *ctes]) + f"\n{body}"
    )


def _chain(step: str) -> Callable[[int], str]:
    return lambda n: _over(
        f"SELECT id, ds, qty FROM t{n}", (f"t{i + 1} AS ({step.format(t=f't{i}', i=i)})" for i in range(n))
    )


def _listed(query: str, item: str, *separators: str) -> Callable[[int], str]:
    return lambda n: _over(
        query.format("".join(separators[i % len(separators)] * bool(i) + item.format(i=i) for i in range(n)))
    )


def _nested(query: str, core: str, layer: str) -> Callable[[int], str]:
    before, after = layer.split("{}")
    return lambda n: _over(query.format(before * n + core + after * n))


_BRANCH: Final = "SELECT id, ds, qty + {i} AS qty FROM t0 WHERE id = {i}"
# Each shape's full size, and its query of any size.
SHAPES: Final[dict[str, tuple[int, Callable[[int], str]]]] = {
    "columns": (1000, _listed("SELECT ds, qty, {} FROM t0", "qty + {i} AS c{i}", ",\n")),
    "distinct-columns": (1000, _listed("SELECT DISTINCT ds, id, {} FROM t0", "qty + {i} AS c{i}", ",\n")),
    "aggregates": (1000, _listed("SELECT ds, {} FROM t0 GROUP BY ds", "SUM(qty + {i}) AS c{i}", ",\n")),
    "windows": (
        1000,
        _listed("SELECT ds, {} FROM t0", "SUM(qty + {i}) OVER (PARTITION BY ds) AS c{i}", ",\n"),
    ),
    "ctes": (200, _chain("SELECT id, ds, qty + 1 AS qty FROM {t} WHERE id <> {i}")),
    "ctes-column-twice": (200, _chain("SELECT id, ds, IF(qty > {i}, qty, qty - 1) AS qty FROM {t}")),
    "ctes-squared": (200, _chain("SELECT id, ds, qty * qty AS qty FROM {t} WHERE id + qty > {i}")),
    "ctes-grouped": (200, _chain("SELECT id, ds, MAX(qty) + MIN(qty) AS qty FROM {t} GROUP BY id, ds")),
    "ctes-self-joined": (
        200,
        _chain(
            "SELECT a.id, a.ds, a.qty + b.qty AS qty FROM {t} a JOIN {t} b ON a.id = b.id AND a.ds = b.ds"
        ),
    ),
    "ctes-left-joined": (
        200,
        _chain("SELECT a.id, a.ds, a.qty + b.qty AS qty FROM {t} a LEFT JOIN t0 b ON a.ds = b.ds"),
    ),
    "ctes-windowed": (200, _chain("SELECT id, ds, qty + MAX(qty) OVER (PARTITION BY ds) AS qty FROM {t}")),
    "union-all": (500, _listed("{}", _BRANCH, "\nUNION ALL ")),
    "union": (500, _listed("{}", _BRANCH, "\nUNION ")),
    "mixed-set-operations": (500, _listed("{}", _BRANCH, "\nUNION ", "\nUNION ALL ", "\nEXCEPT ")),
    "and": (1000, _listed("SELECT ds, qty FROM t0 WHERE {}", "qty + id <> {i}", "\nAND ")),
    "or": (1000, _listed("SELECT ds, qty FROM t0 WHERE {}", "(qty = {i} AND id > {i})", "\nOR ")),
    "case": (1000, _listed("SELECT ds, qty, CASE {} END AS c FROM t0", "WHEN qty = {i} THEN id + {i}", "\n")),
    "sum": (1000, _listed("SELECT ds, qty, {} AS c FROM t0", "qty * {i}", " + ")),
    "nested-calls": (32, _nested("SELECT ds, qty, {} AS c FROM t0", "qty", "GREATEST({}, id)")),
    "nested-subqueries": (
        32,
        _nested("SELECT * FROM {}", "t0", "(SELECT ds, qty + qty AS qty FROM {}) AS s"),
    ),
}


def diff(folder: Path, query: str) -> str:
    """Of two plain queries, so that SQLMesh has no part in it."""
    old, new, schema = (folder / name for name in ("old.sql", "new.sql", "schema.yaml"))
    query = query.replace(_BATCH, "TRUE")
    for path, text in ((old, query), (new, query.replace(BEFORE, AFTER, 1)), (schema, SCHEMA)):
        path.write_text(text)
    started = time.process_time()
    planner.diff(old, new, schema=schema)
    return f"{time.process_time() - started:.2f}"


def plan(folder: Path, query: str) -> list[str]:
    """The seconds of stock SQLMesh's plan and of the planner's, and the latter's action."""
    from sqlmesh import Context

    model = folder / "models" / "big.sql"
    model.parent.mkdir()
    (folder / "config.yaml").write_text(_CONFIG.format(database=folder / "db.duckdb"))
    (folder / "external_models.yaml").write_text(SCHEMA)
    (folder / "models" / "reader.sql").write_text(
        _DAILY.format("reader", f"SELECT * FROM w.big WHERE {_BATCH}")
    )
    model.write_text(_DAILY.format("big", query))
    run_python(folder, ["-m", "benchmarks.empty_state", _NOW]).checked()

    def seconds(run: Callable[[], object], comment: str) -> str:
        # Each gets a text of its own, or the second would find the model in SQLMesh's cache.
        model.write_text(_DAILY.format("big", query.replace(BEFORE, f"{AFTER} /* {comment} */", 1)))
        started = time.process_time()
        run()
        return f"{time.process_time() - started:.2f}"

    def stock() -> None:
        context = Context(paths=folder)
        context.plan_builder("prod", execution_time=_NOW).build()
        context.close()

    def ours() -> None:
        report = planner.plan(paths=folder, execution_time=_NOW, lineage=True)
        actions.extend(str(entry.action) for entry in report.models if entry.name == "w.big")

    actions: list[str] = []
    return [seconds(stock, "stock"), seconds(ours, "planner"), *actions]


@click.command()
@click.argument("shapes", nargs=-1, type=click.Choice(list(SHAPES)))
@click.option("--plans/--no-plans", default=True, help="Also plan the edit in a project.")
def main(shapes: tuple[str, ...], plans: bool) -> None:
    """CPU seconds for a dated edit below each shape of query, at half and full size."""
    os.environ["SQLMESH__DISABLE_ANONYMIZED_ANALYTICS"] = "true"
    # SQLMesh would load models in other processes, whose time is not counted here.
    os.environ["MAX_FORK_WORKERS"] = "1"
    header = ["Shape", "Size", "diff s", *(["Stock plan s", "Planner plan s", "Action"] if plans else [])]
    rows = []
    for name in shapes or SHAPES:
        full, query = SHAPES[name]
        for size in (full // 2, full):
            with tempfile.TemporaryDirectory() as folder:
                row = [name, f"{size:,}", diff(Path(folder), query(size))]
                rows.append(row + plan(Path(folder), query(size)) if plans else row)
            click.echo(" ".join(rows[-1]), err=True)
    click.echo(f"{markdown(header, rows)}\n\n{machine()}")


if __name__ == "__main__":
    main()
