"""The SQLMesh context that the planner works with."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from planner.documents.dbt import Declarations
from planner.files.cache import Cache
from planner.mesh.compat.context import SteeredContext
from planner.mesh.compat.private import Node, is_for_threads
from planner.mesh.convert.dbt_manifest import declarations


class PlannerContext(SteeredContext):
    """SQLMesh's context, which also knows each gateway's engine and what dbt projects declare."""

    is_offline = False

    @cached_property
    def results(self) -> Cache | None:
        """Where the planner keeps what it has worked out for a model."""
        return Cache(self.cache_dir)

    @cached_property
    def dbt_declarations(self) -> dict[Path, Declarations]:
        """The contracts and exposures of each dbt project that has any, by its folder."""
        return declarations(self)

    @property
    def tasks_at_once(self) -> int:
        """SQLMesh keeps the first adapter of a DuckDB file for the whole process, even one for one thread."""
        adapters = self.snapshot_evaluator.adapters.values()
        return self.concurrent_tasks if all(map(is_for_threads, adapters)) else 1

    @property
    def nodes(self) -> dict[str, Node]:
        """The models and standalone audits by their keys. dbt's loader files audits under other names."""
        return {**self.models, **{audit.fqn: audit for audit in self.standalone_audits.values()}}

    def engine_of(self, gateway: str | None) -> str:
        known = gateway if gateway and gateway.lower() in self.config.gateways else self.gateway
        return self.config.get_connection(known).DIALECT
