"""Times `planner compare` beside `sqlmesh table_diff`, and measures Python's memory as the table grows.

Run it with `python -m benchmarks.compare`.
"""

from __future__ import annotations

import argparse
import json
import os
from pathlib import Path

from benchmarks.editing import Edit, Replace
from benchmarks.processes import RunFailed, run_probed, run_python
from benchmarks.tables import machine, markdown
from benchmarks.workspace import DEFAULT_WORK, built_once

NOW = "2024-04-10 01:00:00"
PLANNER = ["planner", "compare", "dev", "--format", "json"]
STOCK = ["sqlmesh", "table_diff", "prod:dev", "bench.payments"]
FLAT = 1.1
"""How many times the smallest table's heap the largest may take."""

CONFIG = """\
gateways:
  local:
    connection: {type: duckdb, database: warehouse.duckdb}
model_defaults: {dialect: duckdb, start: '2024-01-01'}
disable_anonymized_analytics: true
"""
MODEL = """\
MODEL (name bench.payments, kind INCREMENTAL_BY_TIME_RANGE (time_column day), grain id);

SELECT
  n::BIGINT AS id,
  (DATE '2024-01-01' + (n * 100 // {rows})::INT)::DATE AS day,
  (n * 7919 % 500000)::INT AS customer_id,
  ('shop ' || n * 31 % 900)::TEXT AS shop,
  NULLIF(n % 9, 8)::INT AS quantity,
  ((n * 104729 % 20000 + 1) * 0.01)::DECIMAL(12, 2) AS amount
FROM range({rows}) AS t(n)
"""
CENTS = Edit("cents", "Dollars to cents", (Replace("models/payments.sql", " * 0.01)", ")"),))


def build(project: Path) -> None:
    run_python(project, ["-m", "planner", "apply", "--yes", "--execution-time", NOW]).checked()
    CENTS.make(project)
    run_python(project, ["-m", "planner", "apply", "dev", "--yes", "--execution-time", NOW]).checked()


def measure(work: Path, rows: int) -> tuple[list[str], int]:
    """A row of the table, and the planner's peak heap."""
    files = {"config.yaml": CONFIG, "models/payments.sql": MODEL.format(rows=rows)}
    project = built_once(work, f"compare-{rows}", files, build)
    ours, stock = (run_probed(project, command).checked() for command in (PLANNER, STOCK))
    report = json.loads(ours.stdout)
    found = [(c["name"], c["changed"], c["pattern"]["text"]) for c in report["models"][0]["columns"]]
    if found != [("amount", rows, "times 100")] or "amount" not in stock.stdout:
        raise RunFailed(f"A tool missed the edit. The planner found {found}; SQLMesh said:\n{stock.stdout}")
    # Tracing slows Python down, so the heap gets a run of its own.
    heap = run_probed(project, PLANNER, heap=True).checked().heap_bytes
    times = (f"{seconds:.1f}" for seconds in (stock.seconds, ours.seconds, report["seconds"]))
    sizes = (f"{size / 1e6:,.0f}" for size in (stock.resident_bytes, ours.resident_bytes))
    return [f"{rows:,}", *times, *sizes, f"{heap / 1e6:.1f}"], heap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 10_000_000], help="the table sizes")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK, help="where built projects are kept")
    arguments = parser.parse_args()
    load = os.getloadavg()[0]
    lines, heaps = zip(*(measure(arguments.work, rows) for rows in sorted(arguments.rows)), strict=True)
    header = ["Rows", "table_diff s", "compare s", "of it comparing s"]
    header += ["table_diff process MB", "compare process MB", "compare Python heap MB"]
    print(markdown(header, lines))
    print(f"\n{machine()}; load average {load:.1f} before and {os.getloadavg()[0]:.1f} after")
    if heaps[-1] > FLAT * heaps[0]:
        raise SystemExit("Python's memory grew with the table.")


if __name__ == "__main__":
    main()
