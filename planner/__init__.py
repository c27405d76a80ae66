"""A semantic change planner for SQLMesh. The names below are the whole public API."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from planner.domain.errors import PlannerError, RefusedError
    from planner.report.comparison import CompareReport
    from planner.report.documents import DiffReport, PlanReport
    from planner.report.lineage import ImpactReport
    from planner.workflows.compare import compare
    from planner.workflows.diff import diff
    from planner.workflows.impact import impact
    from planner.workflows.plan import apply, apply_saved, plan

__all__ = [
    "CompareReport",
    "DiffReport",
    "ImpactReport",
    "PlanReport",
    "PlannerError",
    "RefusedError",
    "apply",
    "apply_saved",
    "compare",
    "diff",
    "impact",
    "plan",
]

# Imported on first use, so that `planner --help` loads none of the libraries.
_HOMES = {
    "CompareReport": "report.comparison",
    "DiffReport": "report.documents",
    "ImpactReport": "report.lineage",
    "PlanReport": "report.documents",
    "PlannerError": "domain.errors",
    "RefusedError": "domain.errors",
    "apply": "workflows.plan",
    "apply_saved": "workflows.plan",
    "compare": "workflows.compare",
    "diff": "workflows.diff",
    "impact": "workflows.impact",
    "plan": "workflows.plan",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'planner' has no attribute {name!r}")
    return getattr(import_module(f"planner.{_HOMES[name]}"), name)
