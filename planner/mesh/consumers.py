"""What the judgement of consumers and migrations needs from SQLMesh and the warehouse."""

from __future__ import annotations

from functools import cache

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlmesh.core.dialect import normalize_model_name

from planner.consumers.schema import Schema
from planner.impact import Side
from planner.impact.lineage import Graph
from planner.mesh.comparison_tables import Gateway
from planner.mesh.offline import OfflineContext, models_of
from planner.mesh.project import Project
from planner.release.versions import UnreadableError


def schema_of(project: Project, graph: Graph | None = None) -> Schema:
    context = project.context

    @cache
    def key_of(name: str) -> str:
        try:
            return normalize_model_name(name, context.default_catalog, context.default_dialect)
        except (SqlglotError, ValueError):
            return name

    graph = graph or Graph(Side(models_of(project)))
    return Schema(graph, key_of, context.default_dialect or "", context.engine_of(None))


def count_stored(project: Project, key: str, condition: exp.Expr) -> int | None:
    """How many of production's rows of a model meet the condition. None where they cannot be read."""
    context = project.context
    production = context.state_sync.get_environment("prod")
    info = next((info for info in production.snapshots if info.name == key), None) if production else None
    if info is None or info.is_symbolic or isinstance(context, OfflineContext):
        return None
    gateway = Gateway(context.snapshot_evaluator.get_adapter(info.model_gateway), context.secrets, False)
    query = exp.select("COUNT(*)").from_(exp.to_table(info.table_name())).where(condition)
    try:
        return int(gateway.fetch(query)[0][0])
    except UnreadableError:
        return None
