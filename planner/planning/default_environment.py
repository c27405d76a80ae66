"""Finds the environment that a command means, for commands that must know it before they load the project."""

from __future__ import annotations

from planner.domain.errors import RefusedError
from planner.domain.request import Location
from planner.mesh.project.opening import open_project
from planner.mesh.state.environments import environment_name


def target_environment(location: Location, given: str | None) -> str:
    """Only the project's config is read."""
    with open_project(location, lambda _: None, load=False) as project:
        return environment_name(project, given)


def refuse_unnamed_production(environment: str, action: str, way_out: str) -> None:
    """Stops an action that can only change production, when a command with no ENV means `environment`."""
    if environment != "prod":
        raise RefusedError(
            f"{action} changes production, but the project's default_target_environment is {environment}. "
            f"Nothing was changed. If production is meant, {way_out}."
        )
