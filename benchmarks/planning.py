"""Times `planner plan` beside `sqlmesh plan`, on generated projects with an edit to a hub."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.editing import Edit
from benchmarks.layered import HUB_EDIT, HUB_FILTER, NOW, layered_project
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
    reached: int
    """Those of them that are not `unaffected`."""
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


def time_plans(work: Path, edit: Edit, sizes: Sequence[int], repeats: int) -> list[Timing]:
    with ExitStack() as stack:
        pairs = [[stack.enter_context(_edited(work, edit, size)) for _ in range(2)] for size in sizes]
        # The first round only warms the caches. Taking turns spreads the machine's drift evenly.
        rounds = [[(stock_plan(a), planner_plan(b)) for a, b in pairs] for _ in range(1 + repeats)][1:]
    return [_timing(size, runs) for size, *runs in zip(sizes, *rounds, strict=True)]


@contextmanager
def _edited(work: Path, edit: Edit, size: int) -> Iterator[Path]:
    built = built_once(work, f"layered-{size}", layered_project(size), record_state)
    with scratch(work, copy_of=built) as project:
        edit.make(project)
        yield project


def _timing(size: int, runs: Sequence[tuple[Run, Run]]) -> Timing:
    plans = [json.loads(planner.stdout) for _, planner in runs]
    return Timing(
        models=size,
        listed=len(plans[0]["models"]),
        reached=sum(model["category"] != "unaffected" for model in plans[0]["models"]),
        stock=median(stock.seconds for stock, _ in runs),
        planner=median(planner.seconds for _, planner in runs),
        analysis=median(plan["analysis_seconds"] for plan in plans),
    )


def timing_table(timings: Sequence[Timing]) -> str:
    header = [
        "Models",
        "In the plan",
        "Reached",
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
            f"{timing.reached:,}",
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

    print(f"Whole processes with warm caches, median of {arguments.repeats}; {machine()}.", flush=True)
    try:
        for edit in (HUB_FILTER, HUB_EDIT):
            timings = time_plans(arguments.work.resolve(), edit, arguments.models, arguments.repeats)
            print(f"\n{edit.title}\n\n{timing_table(timings)}", flush=True)
    except RunFailed as failure:
        print(failure, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
