"""Times `planner contracts check` on files, and measures Python's memory as they grow.

Run it with `python -m benchmarks.check`.
"""

from __future__ import annotations

import argparse
import json
import os
from pathlib import Path

import duckdb

from benchmarks.processes import ProbedRun, RunFailed, run_probed
from benchmarks.tables import machine, markdown
from benchmarks.workspace import DEFAULT_WORK, scratch, write_files

FLAT = 1.1
"""How many times the smallest file's heap the largest may take."""
SPOILED = 1_000
"""One row in so many has a negative amount, and another refers to no customer."""
CUSTOMERS = 50_000

FILES = {
    "config.yaml": """\
gateways:
  local:
    connection: {type: duckdb, database: warehouse.duckdb}
model_defaults: {dialect: duckdb}
disable_anonymized_analytics: true
""",
    "contracts/registry.yml": 'payments: {current: "1.0", path: contracts/payments.yml}\n',
    "contracts/payments.yml": """\
apiVersion: v3.1.0
kind: DataContract
id: payments
version: "1.0"
status: active
schema:
  - name: payments
    properties:
      - {name: id, physicalType: BIGINT, logicalType: integer, primaryKey: true}
      - {name: day, physicalType: DATE, logicalType: date, required: true}
      - {name: customer_id, physicalType: INT, logicalType: integer, relationships: [{to: customers.id}]}
      - name: method
        physicalType: TEXT
        logicalType: string
        quality: [{metric: invalidValues, arguments: {validValues: [card, cash]}, mustBe: 0}]
      - {name: amount, physicalType: "DECIMAL(12, 2)", logicalType: number, logicalTypeOptions: {minimum: 0}}
slaProperties: [{property: latency, value: 1, unit: d, element: payments.day}]
""",
    "references/customers.csv": "id\n" + "".join(f"{n}\n" for n in range(CUSTOMERS)),
}
ROWS = f"""
SELECT
  n AS id,
  DATE '2024-01-01' + (n % 100)::INT AS day,
  CASE WHEN n % {SPOILED} = 1 THEN -1 ELSE n * 7919 % {CUSTOMERS} END::INT AS customer_id,
  CASE WHEN n % 3 = 0 THEN 'cash' ELSE 'card' END AS method,
  CASE WHEN n % {SPOILED} = 2 THEN -1 ELSE (n * 104729 % 20000 + 1) * 0.01 END::DECIMAL(12, 2) AS amount
FROM range({{rows}}) AS t(n)
"""
CHECK = ["planner", "contracts", "check", "payments", "--references", "references", "--quarantine"]
CHECK += ["--execution-time", "2024-04-10", "--format", "json"]


def checked(project: Path, name: str, rows: int, *, heap: bool = False) -> ProbedRun:
    run = run_probed(project, [*CHECK, "--data", name], heap=heap)
    split = json.loads(run.stdout)["quarantine"] if run.status == 1 else None
    spoiled = 2 * rows // SPOILED
    if not split or (split["passed_rows"], split["quarantined_rows"]) != (rows - spoiled, spoiled):
        raise RunFailed(f"The check should set {spoiled:,} rows aside:\n{run.stdout}{run.stderr}")
    return run


def measure(project: Path, form: str, rows: int) -> tuple[list[str], int]:
    """A row of the table, and the planner's peak heap."""
    file = project / f"payments.{form}"

    duckdb.execute(f"COPY ({ROWS.format(rows=rows)}) TO ?", [str(file)])
    run = checked(project, file.name, rows)
    # Tracing slows Python down, so the heap gets a run of its own.
    heap = checked(project, file.name, rows, heap=True).heap_bytes
    sizes = (f"{size / 1e6:,.0f}" for size in (file.stat().st_size, run.resident_bytes))
    file.unlink()
    return [form, f"{rows:,}", f"{run.seconds:.1f}", *sizes, f"{heap / 1e6:.1f}"], heap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 10_000_000], help="the file sizes")
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet", "jsonl"], help="their formats")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK, help="where the files are made")
    arguments = parser.parse_args()
    load, grew = os.getloadavg()[0], []
    lines: list[list[str]] = []
    with scratch(arguments.work) as project:
        write_files(project, FILES)
        # The first run, even a failed one, creates the records, which is no part of a check.
        run_probed(project, [*CHECK, "--data", "absent.csv"])
        for form in arguments.formats:
            found, heaps = zip(
                *(measure(project, form, rows) for rows in sorted(arguments.rows)), strict=True
            )
            lines += found
            grew += [form] if heaps[-1] > FLAT * heaps[0] else []
    print(markdown(["Format", "Rows", "Seconds", "File MB", "Process MB", "Python heap MB"], lines))
    print(f"\n{machine()}; load average {load:.1f} before and {os.getloadavg()[0]:.1f} after")
    if grew:
        raise SystemExit(f"Python's memory grew with the file: {', '.join(grew)}.")


if __name__ == "__main__":
    main()
