"""One edit, applied by both tools to copies of the same warehouse."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from benchmarks.baseline import NOW, build
from benchmarks.digests import Production, differing
from benchmarks.editing import Edit
from benchmarks.processes import ProbedRun, planner_apply, run_probed, stock_apply


class Warehouse(Protocol):
    def engine(self) -> str: ...

    def source_rows(self) -> int: ...

    def built(self) -> AbstractContextManager[Path]:
        """A throwaway project, whose production stock SQLMesh has built."""

    def unbuilt(self) -> AbstractContextManager[Path]:
        """A throwaway project that has only its sources."""

    def read(self, project: Path) -> Production: ...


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


def contest(warehouse: Warehouse, edit: Edit, *, heap: bool = False) -> Contest:
    stock, stock_data = apply_edit(warehouse, edit, stock_apply(NOW), heap=heap)
    planner, planner_data = apply_edit(warehouse, edit, planner_apply(NOW, "json"), heap=heap)
    if stock_data == planner_data:
        return Contest(edit, stock, planner)
    truth = from_scratch(warehouse, edit)
    return Contest(edit, stock, planner, differing(stock_data, truth), differing(planner_data, truth))


def apply_edit(
    warehouse: Warehouse, edit: Edit, command: Sequence[str], *, heap: bool = False
) -> tuple[ProbedRun, Production]:
    with warehouse.built() as project:
        edit.make(project)
        return run_probed(project, command, heap=heap).checked(), warehouse.read(project)


def from_scratch(warehouse: Warehouse, edit: Edit) -> Production:
    with warehouse.unbuilt() as project:
        edit.make(project)
        build(project)
        return warehouse.read(project)
