"""Removes a dev environment."""

from __future__ import annotations

from planner.mesh.project import Project


def remove_environment(project: Project, name: str) -> bool:
    """Drop its views and its record. Its tables stay until SQLMesh's janitor finds them expired."""
    context = project.context
    if context.state_sync.get_environment(name) is None:
        return False
    context.invalidate_environment(name)
    context.run_janitor(ignore_ttl=False, environment=name)
    return True
