"""One edit, applied by both tools to copies of the same warehouse."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.baseline import NOW, SCHEMA, baseline, build, project_files
from benchmarks.digests import Production, differing, read_production
from benchmarks.editing import Edit
from benchmarks.processes import ProbedRun, planner_apply, run_probed, stock_apply
from benchmarks.workspace import scratch, write_files


@dataclass(frozen=True)
class Contest:
    edit: Edit
    stock: ProbedRun
    planner: ProbedRun
    stock_wrong: Sequence[str] = ()
    planner_wrong: Sequence[str] = ()

    @property
    def planner_seconds(self) -> dict[str, float]:
        """Where the planner says that its time went."""
        return dict(json.loads(self.planner.stdout)["outcome"]["seconds"])


def contest(work: Path, rows: int, edit: Edit, *, heap: bool = False) -> Contest:
    stock, stock_data = apply_edit(work, rows, edit, stock_apply(NOW), heap=heap)
    planner, planner_data = apply_edit(work, rows, edit, planner_apply(NOW, "json"), heap=heap)
    if stock_data == planner_data:
        return Contest(edit, stock, planner)
    truth = from_scratch(work, rows, edit)
    return Contest(edit, stock, planner, differing(stock_data, truth), differing(planner_data, truth))


def apply_edit(
    work: Path, rows: int, edit: Edit, command: Sequence[str], *, heap: bool = False
) -> tuple[ProbedRun, Production]:
    with scratch(work, copy_of=baseline(work, rows)) as project:
        edit.make(project)
        _flush(project)
        return run_probed(project, command, heap=heap).checked(), read_production(project, SCHEMA)


def from_scratch(work: Path, rows: int, edit: Edit) -> Production:
    with scratch(work) as project:
        write_files(project, project_files())
        edit.make(project)
        build(project, rows)
        return read_production(project, SCHEMA)


def _flush(project: Path) -> None:
    """Otherwise the tool's first commit would be timed writing our copy of the database to disk."""
    for database in project.glob("*.duckdb"):
        with database.open("rb+") as file:
            os.fsync(file.fileno())
