"""Says which environment a command means, and removes one."""

from __future__ import annotations

from sqlmesh.core.environment import Environment

from planner.domain.errors import PlannerError
from planner.domain.phrases import did_you_mean
from planner.mesh.project.opening import Project


def environment_name(project: Project, name: str | None) -> str:
    """The environment that a command means, as SQLMesh spells it. With no name, the config decides."""
    return Environment.sanitize_name(name or project.context.config.default_target_environment)


def no_such_environment(project: Project, name: str) -> PlannerError:
    known = sorted(summary.name for summary in project.context.state_sync.get_environments_summary())
    if not known:
        command = "planner apply" if name == environment_name(project, None) else f"planner apply {name}"
        return PlannerError(
            f"There is no environment {name}: nothing has been applied yet. Run `{command}` first."
        )
    hint = did_you_mean(name, known) or f" Build it with `planner apply {name}`."
    return PlannerError(f"There is no environment {name}.{hint}")


def remove_environment(project: Project, name: str) -> bool:
    """Drop its views and its record. Its tables stay until SQLMesh's janitor finds them expired."""
    context = project.context
    if context.state_sync.get_environment(name) is None:
        return False
    context.invalidate_environment(name)
    context.run_janitor(ignore_ttl=False, environment=name)
    return True
