"""Edits a scratch copy of the example, and applies each edit with the planner and with stock SQLMesh.

Run it with `make demo`.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Column, Table
from rich.text import Text

from benchmarks.digests import Production, differing, read_production
from benchmarks.editing import Edit, Replace
from benchmarks.processes import ROOT, ProbedRun, RunFailed, planner_apply, run_probed, stock_apply

NOW = "2024-01-31 01:00:00"
SCHEMA = "shop"
EXAMPLE_FOLDERS = ("models", "audits", "seeds", "macros", "tests/models")

ORDER_LINES = "models/core/order_lines.sql"
ORDERS = "models/core/orders.sql"

EDITS = (
    Edit(
        "refactor",
        "Rename a CTE and turn a join condition around",
        (
            Replace(ORDERS, "WITH totals AS", "WITH baskets AS"),
            Replace(
                ORDERS, "totals AS t ON t.order_id = o.order_id", "baskets AS t ON o.order_id = t.order_id"
            ),
        ),
    ),
    Edit(
        "rename",
        "Rename a column that no other model reads",
        (Replace(ORDERS, "t.items::INT AS items", "t.items::INT AS item_count"),),
    ),
    Edit(
        "formula",
        "Add packaging to a cost that only one branch reads",
        (Replace(ORDER_LINES, "COALESCE(p.unit_cost_cents, 0))", "COALESCE(p.unit_cost_cents, 0) + 35)"),),
    ),
    Edit(
        "dated",
        "Fix a discount from 25 January on",
        (
            Replace(
                ORDERS,
                "    WHEN o.coupon = 'WELCOME' THEN",
                "    WHEN o.order_date >= '2024-01-25' AND o.coupon = 'WELCOME' THEN t.subtotal * 0.85\n"
                "    WHEN o.coupon = 'WELCOME' THEN",
            ),
        ),
    ),
    Edit(
        "distinct",
        "Add a column under DISTINCT, which also adds rows",
        (Replace("models/marts/active_customers.sql", "  customer_id\n", "  customer_id,\n  channel\n"),),
    ),
)
BROKEN_EDIT = Edit(
    "broken",
    "Drop a column that is still read",
    (Replace(ORDERS, "  o.ordered_at,\n", ""),),
)

console = Console(markup=False, highlight=False)


@dataclass(frozen=True)
class Projects:
    planner: Path
    stock: Path
    scratch: Path
    """Gets the same edits, and is built only at the end."""


def copy_example(project: Path) -> None:
    for folder in EXAMPLE_FOLDERS:
        shutil.copytree(ROOT / folder, project / folder)
    shutil.copy(ROOT / "config.yaml", project)


def set_up(folder: Path) -> Projects:
    console.print("Building the example warehouse in a scratch folder, with stock SQLMesh...")
    projects = Projects(folder / "planner", folder / "stock", folder / "scratch")
    copy_example(projects.scratch)
    copy_example(projects.stock)
    run = run_probed(projects.stock, stock_apply(NOW)).checked()
    shutil.copytree(projects.stock, projects.planner)
    console.print(
        f"That ran {run.intervals} intervals. An interval is one day of an incremental model, or one run "
        "of a full one. Each tool now has its own copy of the warehouse."
    )
    return projects


def make_edit(edit: Edit, *projects: Path) -> None:
    diffs = [edit.make(project) for project in projects]
    console.print()
    console.rule(edit.title)
    console.print(Syntax(diffs[0], "diff", theme="ansi_dark", word_wrap=True))


def show(command: str, output: str) -> None:
    console.print(f"\n$ {command}", style="bold")
    console.print(Text.from_ansi(output.rstrip()), soft_wrap=True)


def apply_with_both(edit: Edit, projects: Projects, background: Executor) -> tuple[ProbedRun, ProbedRun]:
    make_edit(edit, projects.planner, projects.stock, projects.scratch)
    pending = background.submit(run_probed, projects.stock, stock_apply(NOW))
    planner = run_probed(projects.planner, planner_apply(NOW, "text")).checked()
    show("planner apply --yes", planner.stdout)
    stock = pending.result().checked()
    console.print(
        f"\nIntervals really run: {planner.intervals} by the planner, {stock.intervals} by stock SQLMesh.",
        style="bold",
    )
    return planner, stock


def try_broken_edit(projects: Projects, background: Executor) -> None:
    make_edit(BROKEN_EDIT, projects.planner, projects.stock)
    pending = background.submit(run_probed, projects.stock, stock_apply(NOW))
    planner = run_probed(projects.planner, ["planner", "plan", "--execution-time", NOW])
    show("planner plan", planner.stdout)
    if planner.status != 1:
        raise RunFailed(f"The plan should be refused with status 1, not {planner.status}.\n{planner.stderr}")
    stock = pending.result()
    ending = "failed" if stock.status else "finished"
    console.print(
        f"\nThe planner refused. Stock SQLMesh started on {stock.intervals} intervals and then {ending}.",
        style="bold",
    )


def build_from_scratch(project: Path) -> Production:
    run_probed(project, stock_apply(NOW)).checked()
    return read_production(project, SCHEMA)


def summary(results: dict[Edit, tuple[ProbedRun, ProbedRun]]) -> Table:
    counts = (Column(tool, justify="right") for tool in ("Planner", "Stock SQLMesh"))
    table = Table("Intervals run", *counts, box=None)
    for edit, runs in results.items():
        table.add_row(edit.title, *(str(run.intervals) for run in runs))
    totals = (sum(run.intervals for run in side) for side in zip(*results.values(), strict=True))
    table.add_row("All", *map(str, totals), style="bold")
    return table


def check(tool: str, project: Path, truth: Production) -> bool:
    wrong = differing(read_production(project, SCHEMA), truth)
    if wrong:
        console.print(f"{tool} left wrong data in {', '.join(wrong)}.", style="red")
    else:
        console.print(f"{tool} left all {len(truth)} models equal to it.", style="green")
    return not wrong


def demonstrate(folder: Path, background: Executor) -> bool:
    projects = set_up(folder)
    results = {edit: apply_with_both(edit, projects, background) for edit in EDITS}
    pending = background.submit(build_from_scratch, projects.scratch)
    try_broken_edit(projects, background)

    console.print()
    console.rule("Result")
    console.print(Padding(summary(results), (0, 0, 1, 0), expand=False))
    truth = pending.result()
    console.print("Against a build of the edited project from scratch:")
    right = check("The planner", projects.planner, truth)
    check("Stock SQLMesh", projects.stock, truth)
    return right


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="planner-demo-") as folder, ThreadPoolExecutor(2) as background:
        try:
            return 0 if demonstrate(Path(folder), background) else 1
        except RunFailed as failure:
            print(failure, file=sys.stderr)
            return 2


if __name__ == "__main__":
    sys.exit(main())
