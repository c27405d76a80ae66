"""Plan a change, and apply it."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

from planner.backfill import Options
from planner.domain.errors import PlannerError
from planner.domain.request import Location, Request
from planner.project.settings import load_settings
from planner.report.documents import Outcome, PlanReport
from planner.report.plan import outcome, plan_report
from planner.store import Store

if TYPE_CHECKING:
    from planner.mesh.proposal import Proposal

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]
Saving = Literal["reuse", "derive", "patch", "cutoff"]


class PlanArguments(TypedDict, total=False):
    """The keyword arguments of `plan` and `apply`. Each means what the flag of its name means."""

    paths: Paths
    gateway: str | None
    config: str | None
    start: str | None
    end: str | None
    execution_time: str | None
    select_models: Sequence[str]
    forward_only: bool
    allow_destructive_models: Sequence[str]
    allow_additive_models: Sequence[str]
    include_unmodified: bool
    skip_tests: bool
    skip_linter: bool
    without: Collection[Saving]
    progress: Callable[[str], None]


def plan(environment: str = "prod", **arguments: Unpack[PlanArguments]) -> PlanReport:
    """What changed, whom it reaches and what must run. It changes no data and no environment."""
    with _planned(environment, arguments) as (report, _):
        return report


def apply(
    environment: str = "prod",
    *,
    approve: Callable[[PlanReport], bool] = lambda _: True,
    **arguments: Unpack[PlanArguments],
) -> PlanReport:
    """Plan, ask `approve`, backfill and promote. A plan with `refusals` comes back with no outcome."""
    started = time.perf_counter()
    with _planned(environment, arguments) as (report, proposal):
        from planner.mesh.execution import execute

        if report.refusals:
            return report
        if proposal is None or not report.has_changes:
            return report.model_copy(update={"outcome": Outcome(status="nothing_to_do")})
        asked = time.perf_counter()
        if not approve(report):
            return report.model_copy(update={"outcome": Outcome(status="declined")})
        started += time.perf_counter() - asked
        execution = execute(proposal)
        seconds = {**execution.seconds, "total": time.perf_counter() - started}
        result = outcome(
            proposal.analysis.backfill, proposal.tasks, execution.done, seconds, execution.warnings
        )
        return report.model_copy(update={"outcome": result})


def location_of(paths: Paths, gateway: str | None, config: str | None) -> Location:
    folders = [paths] if isinstance(paths, str | PathLike) else list(paths)
    return Location(tuple(map(Path, folders or ["."])), gateway, config)


@contextmanager
def _planned(environment: str, arguments: PlanArguments) -> Iterator[tuple[PlanReport, Proposal | None]]:
    if unknown := arguments.keys() - PlanArguments.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    location = location_of(arguments.get("paths", "."), arguments.get("gateway"), arguments.get("config"))
    options = _options(location.paths[0], arguments.get("without", ()))
    request = _request(environment, arguments)

    from planner.mesh.project import open_project
    from planner.mesh.proposal import propose

    with open_project(location, arguments.get("progress", lambda _: None)) as project:
        proposal = propose(project, request, options, Store(project.state, project.records_schema))
        if proposal is None:
            yield (
                PlanReport(environment=environment, compared_with="prod", warnings=project.take_warnings()),
                None,
            )
            return
        report = plan_report(
            proposal.plan.environment_naming_info.name,
            proposal.analysis.backfill,
            proposal.tasks,
            compared_with=proposal.compared_with,
            has_changes=proposal.has_changes,
            refusals=proposal.refusals,
            warnings=[*proposal.warnings, *project.take_warnings()],
        )
        yield report.model_copy(update={"analysis_seconds": round(proposal.analysis_seconds, 4)}), proposal


def _options(root: Path, without: Collection[Saving]) -> Options:
    allowed = load_settings(root).actions.model_dump()
    if unknown := set(without) - allowed.keys():
        raise PlannerError(f"{min(unknown)} cannot be switched off. The choices are {', '.join(allowed)}.")
    return Options(**{name: is_on and name not in without for name, is_on in allowed.items()})


def _request(environment: str, arguments: PlanArguments) -> Request:
    given = {
        field.name: value for field in fields(Request) if (value := arguments.get(field.name)) is not None
    }
    for name in ("select_models", "allow_destructive_models", "allow_additive_models"):
        if isinstance(value := given.get(name, ()), str | Sequence):
            given[name] = (value,) if isinstance(value, str) else tuple(value)
    return Request(environment, **given)  # type: ignore[arg-type]
