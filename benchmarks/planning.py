"""Times `planner plan` beside `sqlmesh plan`, on generated projects with one edit to a hub."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.layered import HUB_EDIT, NOW, layered_project
from benchmarks.processes import Run, RunFailed, run_python
from benchmarks.tables import machine, markdown
from benchmarks.workspace import DEFAULT_WORK, built_once, scratch

FEWEST_MODELS = 20
SQLMESH = ["-c", "from sqlmesh.cli.main import cli; cli()"]
"""What the `sqlmesh` script runs."""


@dataclass(frozen=True)
class Timing:
    """Medians, in seconds."""

    models: int
    listed: int
    """The edited model and its descendants."""
    stock: float
    planner: float
    analysis: float


def record_state(project: Path) -> None:
    run_python(project, ["-m", "benchmarks.empty_state", NOW]).checked()


def stock_plan(project: Path) -> Run:
    run = run_python(project, [*SQLMESH, "plan", "prod", "--execution-time", NOW], answer="n\n").checked()
    if "Apply - Backfill Tables" not in run.stdout:
        raise RunFailed(f"Stock SQLMesh did not get as far as offering its plan:\n{run.stdout[-2000:]}")
    return run


def planner_plan(project: Path) -> Run:
    arguments = ["-m", "planner", "plan", "prod", "--execution-time", NOW, "--format", "json"]
    return run_python(project, arguments).checked()


def time_plans(work: Path, size: int, repeats: int) -> Timing:
    built = built_once(work, f"layered-{size}", layered_project(size), record_state)
    with scratch(work, copy_of=built) as for_stock, scratch(work, copy_of=built) as for_planner:
        for project in (for_stock, for_planner):
            HUB_EDIT.make(project)
        # The first round only warms the caches. Taking turns spreads the machine's drift over both tools.
        rounds = [(stock_plan(for_stock), planner_plan(for_planner)) for _ in range(1 + repeats)][1:]
    plans = [json.loads(planner.stdout) for _, planner in rounds]
    return Timing(
        models=size,
        listed=len(plans[0]["models"]),
        stock=median(stock.seconds for stock, _ in rounds),
        planner=median(planner.seconds for _, planner in rounds),
        analysis=median(plan["analysis_seconds"] for plan in plans),
    )


def timing_table(timings: Sequence[Timing]) -> str:
    header = [
        "Models",
        "In the plan",
        "Stock s",
        "Planner s",
        "Ratio",
        "Analysis s",
        "Analysis, times the first",
    ]
    rows = [
        [
            f"{timing.models:,}",
            f"{timing.listed:,}",
            f"{timing.stock:.2f}",
            f"{timing.planner:.2f}",
            f"{timing.planner / timing.stock:.2f}",
            f"{timing.analysis:.3f}",
            f"{timing.analysis / timings[0].analysis:.1f}",
        ]
        for timing in timings
    ]
    return markdown(header, rows)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planning", description=__doc__)
    parser.add_argument(
        "--models", type=int, nargs="+", default=[100, 1000], help="sizes (default: 100 1000)"
    )
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each tool (default: 3)")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK, help="where built projects are kept")
    arguments = parser.parse_args()
    if min(arguments.models) < FEWEST_MODELS or arguments.repeats < 1:
        parser.error(f"--models must be {FEWEST_MODELS} or more, and --repeats 1 or more")

    print(f"Whole processes with warm caches, median of {arguments.repeats}; {machine()}.\n", flush=True)
    try:
        timings = [time_plans(arguments.work.resolve(), size, arguments.repeats) for size in arguments.models]
    except RunFailed as failure:
        print(failure, file=sys.stderr)
        return 2
    print(timing_table(timings))
    return 0


if __name__ == "__main__":
    sys.exit(main())
