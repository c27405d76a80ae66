"""Finds a project's contracts and consumers. A project that has neither imports none of their code."""

from __future__ import annotations

from os.path import lexists
from typing import TYPE_CHECKING

from planner.domain.errors import PlannerError
from planner.project.registry import CONSUMERS
from planner.workflows.registries import Registries, Since

if TYPE_CHECKING:
    from planner.consumers.audience import Audience
    from planner.consumers.consumer import Consumer
    from planner.mesh.project import Project
    from planner.reach.lineage import Graph


def consumers_of(project: Project) -> tuple[Consumer, ...]:
    roots = [root for root in project.context.configs if any(lexists(root / n) for n in CONSUMERS)]
    exposures = tuple(each for dbt in project.context.dbt_declarations.values() for each in dbt.consumers())
    if not roots:
        return exposures

    from planner.project.consumers import load_consumers

    return (*(consumer for root in roots for consumer in load_consumers(root)), *exposures)


def earlier_consumers(project: Project, since: Since | None) -> list[Consumer]:
    """Only a commit can tell. A file that could not be read then must not block the change that mends it."""
    roots = project.context.configs
    try:
        if since is None or not any(
            since.repository.read(since.commit, root / name) for root in roots for name in CONSUMERS
        ):
            return []

        from planner.project.consumers import consumers_at

        return [each for root in roots for each in consumers_at(since.repository, since.commit, root)]
    except PlannerError:
        return []


def audience_of(project: Project, graph: Graph | None = None) -> Audience | None:
    """Over the project's own models, unless a graph is given."""
    registry, consumers = Registries(project).current, consumers_of(project)
    if registry is None and not consumers:
        return None

    from planner.consumers.audience import Audience
    from planner.contracts.registry import Registry
    from planner.mesh.consumers import schema_of

    return Audience(schema_of(project, graph), registry or Registry(), consumers)
