"""Recompute what was reused or carried, and compare."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final

from planner.domain.errors import PlannerError
from planner.report.verification import VerifyReport
from planner.store import Store
from planner.workflows.plan import Paths, location_of

SAMPLE: Final = 3


def verify(
    environment: str | None = None,
    *,
    paths: Paths = ".",
    gateway: str | None = None,
    config: str | None = None,
    execution_time: str | None = None,
    select_models: Sequence[str] = (),
    sample: int | None = SAMPLE,
    with_side_effects: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> VerifyReport:
    """Check `sample` intervals of each model, or with None all of them. It writes only scratch tables."""
    if sample is not None and sample < 1:
        raise PlannerError(f"A sample of {sample} intervals checks nothing. Ask for 1 or more.")
    selectors = [select_models] if isinstance(select_models, str) else select_models

    from planner.mesh.deployed import Deployed
    from planner.mesh.project import open_project
    from planner.mesh.verification import Verification

    with open_project(location_of(paths, gateway, config), progress) as project:
        records = Store(project.state, project.records_schema)
        deployed = Deployed(project, environment)
        models = Verification(deployed, records, execution_time).run(selectors, sample, with_side_effects)
        passed = all(model.status in ("equal", "skipped") for model in models)
        return VerifyReport(environment=deployed.name, passed=passed, models=models)
