"""An open project, in which plans can be made again and again, and one of them applied."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from planner.backfill import Options
from planner.domain.errors import PlannerError
from planner.domain.request import Location, Request
from planner.project.gate_settings import Gates
from planner.project.settings import Settings, load_settings
from planner.report.comparison import CompareReport
from planner.report.documents import Outcome, PlanReport
from planner.report.plan import outcome, plan_report
from planner.store import Store
from planner.workflows.exclusive import exclusively
from planner.workflows.history import record_costs, record_decisions

if TYPE_CHECKING:
    from planner.mesh.execution import Execution
    from planner.mesh.project import Project
    from planner.mesh.proposal import Proposal


@dataclass(frozen=True)
class Planned:
    request: Request
    options: Options
    report: PlanReport
    proposal: Proposal | None
    """None if a new dev environment would be the same as production."""
    seconds: float


@dataclass(frozen=True)
class Session:
    project: Project
    store: Store
    settings: Settings
    loading_seconds: float

    def plan(self, request: Request, options: Options) -> Planned:
        """Nothing is written."""
        from planner.mesh.proposal import propose

        started = time.perf_counter()
        proposal = propose(self.project, request, options, self.store)
        if proposal is None:
            warnings = self.project.take_warnings()
            report = PlanReport(environment=request.environment, compared_with="prod", warnings=warnings)
        else:
            report = plan_report(
                proposal.plan.environment_naming_info.name,
                proposal.analysis.backfill,
                proposal.tasks,
                compared_with=proposal.compared_with,
                has_changes=proposal.has_changes,
                refusals=proposal.refusals,
                lineage=request.lineage,
                warnings=[*proposal.warnings, *self.project.take_warnings()],
            ).model_copy(update={"analysis_seconds": round(proposal.analysis_seconds, 4)})
        return Planned(request, options, report, proposal, time.perf_counter() - started)

    def apply(self, planned: Planned, gates: Gates | None = None) -> PlanReport:
        """A plan with refusals comes back with no outcome, and one that a gate stops as `stopped`.

        The gates guard production only. They are the project's own, unless others are given.
        """
        report, proposal = planned.report, planned.proposal
        if report.refusals:
            return report
        if proposal is None or not report.has_changes:
            return report.model_copy(update={"outcome": Outcome(status="nothing_to_do")})
        started = time.perf_counter() - self.loading_seconds - planned.seconds
        with exclusively(self, proposal) as unguarded:
            report = record_decisions(self, planned)
            execution, comparison = _execute(proposal, self.settings.gates if gates is None else gates)
            warnings = [*unguarded, *execution.warnings, *record_costs(self, planned, execution)]
        seconds = {**execution.seconds, "total": time.perf_counter() - started}
        result = outcome(proposal.analysis.backfill, proposal.tasks, execution.done, seconds, warnings)
        if comparison and not comparison.passed:
            result = result.model_copy(update={"status": "stopped"})
        return report.model_copy(update={"outcome": result, "comparison": comparison})


def _execute(proposal: Proposal, gates: Gates) -> tuple[Execution, CompareReport | None]:
    if proposal.plan.is_dev or not gates:
        from planner.mesh.execution import execute

        return execute(proposal), None

    from planner.workflows.gates import execute_behind_gates

    return execute_behind_gates(proposal, gates.rules)


def _settings(location: Location) -> Settings:
    first, *others = location.paths
    settings = load_settings(first)
    for path in others:
        if not set(load_settings(path).gates.rules) <= set(settings.gates.rules):
            raise PlannerError(
                f"The planner.yaml in {path} has gates that would not run, since only the first project's "
                f"settings are read. Copy them to the planner.yaml in {first}, or name {path} first."
            )
    return settings


@contextmanager
def open_session(location: Location, progress: Callable[[str], None] = lambda _: None) -> Iterator[Session]:
    started = time.perf_counter()
    settings = _settings(location)

    from planner.mesh.project import open_project

    with open_project(location, progress) as project:
        store = Store(project.state, project.records_schema)
        yield Session(project, store, settings, time.perf_counter() - started)
