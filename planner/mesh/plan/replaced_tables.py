"""Keeps a copy of each table that is overwritten where production has no virtual layer.

The copy belongs to a snapshot that no environment holds, so SQLMesh's janitor drops it after `snapshot_ttl`.
"""

from __future__ import annotations

from collections.abc import Mapping

from sqlmesh.core.config.common import VirtualEnvironmentMode
from sqlmesh.core.snapshot import Snapshot, SnapshotChangeCategory

from planner.domain.release_span import Past
from planner.domain.times import NEVER, Times
from planner.mesh.plan.analysis import PlanAnalysis
from planner.mesh.state.tables import stored, table_id


def replaced_table(
    analysis: PlanAnalysis, snapshot: Snapshot, past: Past | None, wanted: Times = NEVER
) -> Snapshot | None:
    """The copy of the snapshot's table, if one of the releases that are being undone replaced it.

    A table that is computed whole is of use only if it has all of the `wanted` intervals.
    """
    if not snapshot.virtual_environment_mode.is_dev_only or past is None or not snapshot.is_materialized:
        return None
    keeper = keeper_of(analysis, snapshot)
    if not analysis.log.writes(table_id(keeper), past.since):
        return None
    context = analysis.project.context
    context.state_sync.refresh_snapshot_intervals([keeper])
    exists = context.snapshot_evaluator.get_adapter(keeper.model_gateway).table_exists(keeper.table_name())
    return keeper if exists and (keeper.is_incremental or not wanted - stored(keeper)) else None


def restorable(analysis: PlanAnalysis, missing: Mapping[str, Times], past: Past) -> dict[str, Times]:
    """For each model that a rollback can take from such a copy, the intervals that the copy has."""
    copies = {
        key: replaced_table(analysis, analysis.snapshots[key], past, times) for key, times in missing.items()
    }
    return {key: stored(copy) for key, copy in copies.items() if copy}


def keeper_of(analysis: PlanAnalysis, old: Snapshot) -> Snapshot:
    changes = {"stamp": f"replaced {old.identifier}", "virtual_environment_mode": VirtualEnvironmentMode.FULL}
    model = old.model.copy(update={**changes, "physical_version": None})
    config = analysis.project.context.config_for_node(old.node)
    keeper = Snapshot.from_node(
        model,
        nodes={},
        ttl=config.snapshot_ttl,
        table_naming_convention=config.physical_table_naming_convention,
    )
    keeper.categorize_as(SnapshotChangeCategory.BREAKING)
    keeper.version = keeper.dev_version_ = keeper.identifier
    return keeper
