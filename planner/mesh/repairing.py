"""Applies a plan that also repairs what a bad release wrote.

The wrong intervals are forgotten as soon as production has the right code, in one statement. From
then on SQLMesh's state is true, and whichever tool comes next computes what is left.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sqlmesh.core.plan import EvaluatablePlan, stages
from sqlmesh.core.plan.common import is_breaking_kind_change
from sqlmesh.core.snapshot import DeployabilityIndex, Snapshot

from planner.backfill import Work
from planner.domain.times import NEVER, Times
from planner.mesh import internals
from planner.mesh.bookkeeping import Bookkeeping
from planner.mesh.console import describe
from planner.mesh.evaluator import Evaluator
from planner.mesh.proposal import Proposal
from planner.mesh.reshaping import Reshaper


class RepairingEvaluator(Evaluator):
    def __init__(self, proposal: Proposal, books: Bookkeeping, before_promotion: Callable[[], None]) -> None:
        super().__init__(proposal, books, before_promotion)
        assert proposal.damage is not None
        self._damage, self._snapshots = proposal.damage, self._analysis.snapshots
        self._is_return = self._analysis.project.context.restored is not None
        self._pending: dict[str, Times] = self._damage.times
        self._is_repaired = False
        self._deferred = {*self._pending, *self._damage.reshaped}
        """These wait for the promotion, and so does all that reads them."""
        for snapshot in self._analysis.order:
            if any(parent.name in self._deferred for parent in snapshot.parents):
                self._deferred.add(snapshot.name)
        # What returns to production has passed its audits there, and wrong rows must not keep it out.
        unaudited = {} if self._is_return else self._unaudited
        self._audited_last = {key: times for key, times in unaudited.items() if key in self._deferred}
        self._unaudited = {key: times for key, times in unaudited.items() if key not in self._deferred}

    def visit_backfill_stage(self, stage: stages.BackfillStage, plan: EvaluatablePlan) -> None:
        self._snapshots, now = stage.all_snapshots, {}
        for snapshot, intervals in stage.snapshot_to_intervals.items():
            if snapshot.is_seed and self._is_return:
                continue
            if self.is_promoted or snapshot.name in self._deferred:
                self._pending[snapshot.name] = self._pending.get(snapshot.name, NEVER) | Times.of(intervals)
            else:
                now[snapshot] = intervals
        super().visit_backfill_stage(replace(stage, snapshot_to_intervals=now), plan)

    def visit_environment_record_update_stage(
        self, stage: stages.EnvironmentRecordUpdateStage, plan: EvaluatablePlan
    ) -> None:
        whole = stage.no_gaps_snapshot_names - self._deferred
        super().visit_environment_record_update_stage(replace(stage, no_gaps_snapshot_names=whole), plan)
        if self._is_return:
            internals.mark_restorable(
                self.state_sync, [s.snapshot_id for s in self._analysis.order if s.unrestorable]
            )
        self._analysis.log.remove({self._snapshots[key]: times for key, times in self._damage.times.items()})

    def visit_migrate_schemas_stage(self, stage: stages.MigrateSchemasStage, plan: EvaluatablePlan) -> None:
        """On the way back, SQLMesh would drop a column's values in order to narrow its type."""
        if self._is_return:
            olds = ((s, self._analysis.predecessor(s.name)) for s in stage.snapshots)
            stage = replace(
                stage, snapshots=[s for s, old in olds if old and is_breaking_kind_change(old, s)]
            )
        super().visit_migrate_schemas_stage(stage, plan)

    def visit_virtual_layer_update_stage(
        self, stage: stages.VirtualLayerUpdateStage, plan: EvaluatablePlan
    ) -> None:
        self._repair(plan)
        # Some engines drop a view along with the table or column that it reads.
        reshaped = (self._snapshots[key] for key in self._damage.reshaped)
        again = {s.table_info for s in reshaped if s.virtual_environment_mode.is_full}
        stage = replace(stage, promoted_snapshots=stage.promoted_snapshots | again)
        super().visit_virtual_layer_update_stage(stage, plan)

    def visit_finalize_environment_stage(
        self, stage: stages.FinalizeEnvironmentStage, plan: EvaluatablePlan
    ) -> None:
        if not self._is_repaired:
            snapshots = {s.snapshot_id: s for s in self._snapshots.values()}
            index = DeployabilityIndex.all_deployable()
            views = stages.VirtualLayerUpdateStage(set(), set(), None, snapshots, index)
            self.visit_virtual_layer_update_stage(views, plan)
        super().visit_finalize_environment_stage(stage, plan)

    def _repair(self, plan: EvaluatablePlan) -> None:
        self._stop_if_overtaken(plan)
        for key, times in self._damage.times.items():
            for interval in times:
                self._snapshots[key].remove_interval(interval)
        reshaper = Reshaper(
            self.snapshot_evaluator, self._snapshots, self._analysis.backfill.impacts.after.models
        )
        batch: dict[Snapshot, Times] = {}
        waiting: set[str] = set()
        for key in self._analysis.snapshots:
            snapshot = self._snapshots[key]
            waits = any(parent.name in waiting for parent in snapshot.parents)
            if key in self._damage.reshaped:
                if waits:
                    self._compute(batch, plan)
                    batch, waiting, waits = {}, set(), False
                reshaper.reshape(snapshot, self._damage.dropped.get(key, []))
            if key in self._pending:
                batch[snapshot] = self._pending[key]
            if waits or key in self._pending:
                waiting.add(key)
        self._compute(batch, plan)
        for key, times in self._damage.times.items():
            if left := times - self.done.get(key, Work()).run:
                self.warnings.append(
                    f"A signal holds back {describe(left)} of {self._snapshots[key].node.name}. "
                    "Those rows stay wrong until a run computes them."
                )
        if self._is_return:
            banned = {key for key, repair in self._damage.repairs.items() if repair.is_banned}
            for key in sorted(self._damage.retyped - banned):
                self.warnings += reshaper.restore_types(self._snapshots[key])
        self._unaudited |= self._audited_last
        self._audit_stored(plan, list(self._unaudited))
        self._is_repaired = True

    def _compute(self, batch: dict[Snapshot, Times], plan: EvaluatablePlan) -> None:
        stage = stages.BackfillStage(
            snapshot_to_intervals={snapshot: list(times) for snapshot, times in batch.items()},
            selected_snapshot_ids={snapshot.snapshot_id for snapshot in batch},
            all_snapshots=self._snapshots,
            deployability_index=DeployabilityIndex.all_deployable(),
        )
        super().visit_backfill_stage(stage, plan)
