"""Loads an earlier release's stored snapshots, so that a rollback needs no checkout, and compares them."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import TopologicalSorter

from sqlglot import exp
from sqlmesh.core.snapshot import Snapshot, SnapshotId

from planner.analysis.graph import Impacts, assess
from planner.documents.releases import Contents
from planner.domain.release_span import Identifiers, Past
from planner.mesh.project.opening import Project
from planner.mesh.state.stored_statements import to_run


def name_of(key: str) -> str:
    """A name to show for a model of which only the key is left."""
    return ".".join(part.name for part in exp.to_table(key).parts[-2:])


def snapshots_of(project: Project, identifiers: Identifiers) -> dict[str, Snapshot]:
    """The stored snapshots with these identifiers, except those that have expired."""
    ids = [SnapshotId(name=key, identifier=identifier) for key, identifier in identifiers.items()]
    return {s.name: s for s in project.context.state_sync.get_snapshots(ids).values()} if ids else {}


def difference(project: Project, old: Mapping[str, Snapshot], new: Mapping[str, Snapshot]) -> Impacts:
    """What putting `new` in the place of `old` does to each model."""
    changed = [s.name for s in parents_first(new) if s.name not in old or old[s.name] != s]
    return assess(project.stored_models(old), project.stored_models(new), changed, old.keys() - new.keys())


def parents_first(snapshots: Mapping[str, Snapshot]) -> list[Snapshot]:
    graph = {key: sorted(parent.name for parent in snapshots[key].parents) for key in sorted(snapshots)}
    return [snapshots[key] for key in TopologicalSorter(graph).static_order() if key in snapshots]


def restore(project: Project, contents: Contents, past: Past) -> list[str]:
    """Load the project from a release, unless some of its snapshots have expired. Returns their names."""
    context, snapshots = project.context, snapshots_of(project, past.good)
    if expired := sorted(past.good.keys() - snapshots.keys()):
        return [name_of(key) for key in expired]
    if contents.statements is None:
        statements = context.state_sync.get_environment_statements("prod")
    else:
        statements = to_run(project, contents.statements, snapshots.values())
    context.restore(snapshots, contents.requirements, statements)
    return []
