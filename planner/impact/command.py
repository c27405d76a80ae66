"""Say what depends on a model or a column, before any edit and with no warehouse."""

from __future__ import annotations

from collections.abc import Callable

from planner.analysis.graph import ProjectVersion
from planner.analysis.graph.lineage import Graph
from planner.analysis.graph.names import resolve
from planner.contracts.consumers.entries import with_audience
from planner.contracts.release.audience import audience_of
from planner.documents.lineage import ImpactReport
from planner.domain.errors import PlannerError
from planner.domain.request import Paths, location_of
from planner.impact.answers import downstream_report, unread_report, upstream_report
from planner.mesh.offline.opening import open_offline


def impact(
    name: str | None = None,
    *,
    upstream: bool = False,
    unread: bool = False,
    paths: Paths = ".",
    gateway: str | None = None,
    config: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> ImpactReport:
    """What reads `name`, which is MODEL or MODEL.COLUMN; or with `upstream`, what it reads.

    With `unread`: the columns that no model reads, of the named model or of the whole project.
    """
    if upstream and unread:
        raise PlannerError("Pass either --upstream or --unread.")
    if name is None and not unread:
        raise PlannerError(
            "Name a MODEL or MODEL.COLUMN, or pass --unread for the columns that no model reads."
        )
    with open_offline(location_of(paths, gateway, config), progress) as project:
        graph = Graph(ProjectVersion(project.file_models()))
        subject = None if name is None else resolve(name, graph)
        if subject and not unread:
            report = (upstream_report if upstream else downstream_report)(graph, subject)
        elif subject and subject.column is not None:
            raise PlannerError(
                f"--unread takes a model, and {name} is a column. Leave it out to see its readers."
            )
        else:
            report = unread_report(graph, subject.model if subject else None)
        if not upstream and (audience := audience_of(project, graph)):
            report = with_audience(report, audience, subject)
        return report.model_copy(update={"warnings": [*report.warnings, *project.take_warnings()]})
