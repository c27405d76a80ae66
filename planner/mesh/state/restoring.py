"""Loads a project from an earlier release's stored snapshots, so that a rollback needs no checkout."""

from __future__ import annotations

from planner.documents.releases import Contents
from planner.domain.release_span import Past
from planner.mesh.project.opening import Project
from planner.mesh.state.released_snapshots import name_of, snapshots_of
from planner.mesh.state.stored_statements import to_run


def restore(project: Project, contents: Contents, past: Past) -> list[str]:
    """Returns the models whose snapshots have expired. If there are any, nothing is restored."""
    context, snapshots = project.context, snapshots_of(project, past.good)
    if expired := sorted(past.good.keys() - snapshots.keys()):
        return [name_of(key) for key in expired]
    if contents.statements is None:
        statements = context.state_sync.get_environment_statements("prod")
    else:
        statements = to_run(project, contents.statements, snapshots.values())
    context.restore(snapshots, contents.requirements, statements)
    return []
