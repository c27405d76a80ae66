"""What the judgement of consumers and migrations needs from SQLMesh and the warehouse."""

from __future__ import annotations

from functools import cache

from sqlglot.errors import SqlglotError
from sqlmesh.core.dialect import normalize_model_name

from planner.consumers.schema import Schema
from planner.impact import Side
from planner.impact.lineage import Graph
from planner.mesh.offline import models_of
from planner.mesh.project import Project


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
