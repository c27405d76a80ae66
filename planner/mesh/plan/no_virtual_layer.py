"""Plans for `virtual_environment_mode: dev_only`, where production's tables bear their models' names.

SQLMesh then makes every change forward-only: it alters the table and leaves the old rows in it. The planner
builds the table again where that loses nothing, and `publishing` puts it in place.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Final

from sqlmesh.core.context_diff import ContextDiff
from sqlmesh.core.environment import Environment
from sqlmesh.core.plan import Plan
from sqlmesh.core.plan.definition import earliest_interval_start
from sqlmesh.core.snapshot import Snapshot

from planner.analysis.backfill.no_virtual_layer import NoVirtualLayer
from planner.domain.model import Kind
from planner.mesh.convert.models import kind_of
from planner.mesh.project.context import PlannerContext

_RECOMPUTABLE: Final = (Kind.FULL, Kind.TIME_RANGE, Kind.SEED, Kind.VIEW, Kind.MATERIALIZED_VIEW)


@dataclass(frozen=True)
class ProductionTables:
    """Production's tables where there is no virtual layer, and which of them a plan may overwrite."""

    context: PlannerContext
    rebuild: Collection[str] = ()
    forward_only: Collection[str] = ()
    all_forward_only: bool = False

    def has_no_view(self, snapshot: Snapshot) -> bool:
        return snapshot.virtual_environment_mode.is_dev_only

    def may_replace(self, snapshot: Snapshot) -> bool:
        if not self.has_no_view(snapshot) or snapshot.name in self.forward_only:
            return False
        if snapshot.name in self.rebuild:
            return True
        is_asked = self.all_forward_only or self.context.config.plan.forward_only
        return not is_asked and _is_recomputable(snapshot)

    def limits(self, diff: ContextDiff, changed: Sequence[Snapshot]) -> NoVirtualLayer:
        ours = [s for s in changed if self.has_no_view(s) and not s.is_symbolic]
        kept = [s for s in ours if not _is_recomputable(s) and s.name not in self.rebuild]
        removed = (s.name for s in diff.removed_snapshots.values() if not s.is_symbolic and s.is_model)
        return NoVirtualLayer(
            {*(s.name for s in ours), *removed},
            {s.name for s in kept},
            {s.name for s in kept if s.snapshot_id in diff.added and self._exists(s)},
        )

    def _exists(self, snapshot: Snapshot) -> bool:
        """As on the first apply to a warehouse that dbt has built."""
        if self.context.is_offline:
            return False
        adapter = self.context.snapshot_evaluator.get_adapter(snapshot.model_gateway)
        found = adapter.get_data_object(snapshot.name)
        return found is not None and not found.type.is_view


def preview_all(
    plan: Plan, tables: ProductionTables, environment: Environment | None, start: str | None
) -> None:
    """Have a dev environment compute each version that production lacks, unless it holds it already.

    SQLMesh skips those that it thinks unchanged, and gives the others their last interval only. With no
    clones, their readers would find empty or short tables.
    """
    held = {s.snapshot_id for s in environment.snapshots} if environment and environment.finalized_ts else ()
    first = start or earliest_interval_start(plan.snapshots.values(), plan.execution_time)
    for s_id, snapshot in plan.snapshots.items():
        if s_id in held or not snapshot.is_paused or snapshot.is_symbolic or not tables.has_no_view(snapshot):
            continue
        is_whole = tables.may_replace(snapshot)
        if is_whole or (snapshot.dev_intervals and s_id not in plan.restatements):
            plan.restatements[s_id] = snapshot.get_removal_interval(
                first if is_whole else plan.start,
                plan.end,
                plan.execution_time,
                strict=False,
                is_preview=True,
            )


def _is_recomputable(snapshot: Snapshot) -> bool:
    model = snapshot.model
    is_guarded = model.forward_only or model.disable_restatement or bool(model.physical_version)
    return kind_of(model) in _RECOMPUTABLE and not is_guarded
