"""What the judgement of consumers and migrations needs from SQLMesh and the warehouse."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from sqlglot import exp

from planner.consumers.schema import Schema
from planner.mesh.contracts import key_of
from planner.mesh.deployed import Deployed
from planner.mesh.offline import models_of
from planner.mesh.project import Project
from planner.reach import Side
from planner.reach.lineage import Graph
from planner.release.versions import UnreadableError


def schema_of(
    project: Project, graph: Graph | None = None, earlier: Mapping[str, object] | None = None
) -> Schema:
    """Of the project's own models, unless a graph is given. A name can also be that of an `earlier` model."""
    context, graph = project.context, graph or Graph(Side(models_of(project)))

    @cache
    def key(name: str) -> str:
        if found := key_of(project, graph.models, name) or (earlier and key_of(project, earlier, name)):
            return found
        return project.key(name)

    return Schema(graph, key, context.default_dialect or "", context.engine_of(None))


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
