"""Audits for data that SQLMesh did not just compute, and so would not audit."""

from __future__ import annotations

from collections.abc import Iterator

from sqlmesh.core.environment import EnvironmentNamingInfo
from sqlmesh.core.scheduler import Scheduler
from sqlmesh.core.snapshot import DeployabilityIndex, Snapshot
from sqlmesh.utils.date import TimeLike
from sqlmesh.utils.errors import NodeAuditsErrors

from planner.domain.errors import PlannerError, RefusedError
from planner.domain.times import Times
from planner.mesh import internals
from planner.mesh.analysis import Analysis
from planner.mesh.failures import audit_failure
from planner.mesh.models import unit_of
from planner.mesh.production import stored, table_id
from planner.mesh.properties import audit_signature


def must_audit_stored(analysis: Analysis, snapshot: Snapshot) -> bool:
    """Whether the intervals that a changed model already has must pass its audits before promotion.

    Nothing records that they did, so a failed audit fails again on every attempt.
    """
    if (
        not snapshot.is_model
        or snapshot.is_embedded
        or not snapshot.model.audits_with_args
        or not stored(snapshot)
    ):
        return False
    old = analysis.predecessor(snapshot.name)
    if old is None or not old.is_model or table_id(old) != table_id(snapshot):
        return True
    return audit_signature(old.model) != audit_signature(snapshot.model) or reads_changed_models(
        analysis, snapshot
    )


def reads_changed_models(analysis: Analysis, snapshot: Snapshot) -> bool:
    """Whether one of the model's own audits may read another model, whose data can differ."""
    model, backfill = snapshot.model, analysis.backfill
    text = " ".join(
        [*(audit.query_.sql for audit in model.audit_definitions.values()), str(model.audits)]
    ).lower()
    others = (
        s
        for key in backfill.recipes
        if key != snapshot.name and (s := analysis.snapshots.get(key)) and s.is_model
    )
    return bool(model.audit_definitions) and any(
        s.model.view_name.lower() in text and backfill.differs(s.name) for s in others
    )


def run_audits(
    scheduler: Scheduler,
    snapshot: Snapshot,
    times: Times,
    index: DeployabilityIndex,
    environment: EnvironmentNamingInfo,
    execution_time: TimeLike | None,
) -> None:
    if not snapshot.model.audits_with_args:
        return
    for start, end in _batches(snapshot, times):
        try:
            internals.audit(
                scheduler,
                snapshot,
                # Otherwise a reused model's audits read its empty dev table, and pass.
                deployability_index=index.with_deployable(snapshot),
                start=start,
                end=end,
                execution_time=execution_time,
                environment_naming_info=environment,
            )
        except NodeAuditsErrors as error:
            raise RefusedError(audit_failure(snapshot.node.name, error)) from error
        except Exception as error:
            raise PlannerError(f"An audit of {snapshot.node.name} could not run: {error}") from error


def _batches(snapshot: Snapshot, times: Times) -> Iterator[tuple[int, int]]:
    """As SQLMesh would have computed them: an audit can hold for each batch, and not for their union."""
    size = snapshot.node.batch_size
    if not snapshot.is_incremental_by_time_range:
        yield from [(times.start, times.end)] if times else []
        return
    for start, end in times:
        intervals = list(Times.between(start, end).intervals(unit_of(snapshot.node)))
        for first in range(0, len(intervals), size or len(intervals)):
            batch = intervals[first : first + (size or len(intervals))]
            yield batch[0][0], batch[-1][1]
