"""Counts production's rows for the checks of consumers and migrations."""

from __future__ import annotations

from sqlglot import exp

from planner.domain.errors import UnreadableError
from planner.mesh.project.opening import Project
from planner.mesh.state.deployed import Deployed


def count_stored(project: Project, key: str, condition: exp.Expr) -> int | None:
    """How many of production's rows of a model meet the condition. None where they cannot be read."""
    production = Deployed(project, "prod", required=False)
    if project.context.is_offline or key not in production.infos or production.infos[key].is_symbolic:
        return None
    query = exp.select("COUNT(*)").from_(production.table(key) or key).where(condition)
    try:
        return int(production.gateway(key).fetch(query)[0][0])
    except UnreadableError:
        return None
