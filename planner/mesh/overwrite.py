"""Applies a plan to a production that has no view layer.

Whatever is rebuilt is first built and audited in a table of its own, so a failed query, audit or gate leaves
production as it was. After the promotion each is copied over the model's table.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Final

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.macros import RuntimeStage
from sqlmesh.core.plan import BuiltInPlanEvaluator, EvaluatablePlan, stages
from sqlmesh.core.snapshot import DeployabilityIndex, Snapshot
from sqlmesh.utils.date import now_timestamp

from planner.backfill import Work
from planner.changes.settings import Effect, effect_of
from planner.changes.statements import is_harmless
from planner.domain.model import Statement
from planner.domain.times import NEVER, Times
from planner.mesh import internals
from planner.mesh.audits import must_audit_stored
from planner.mesh.bookkeeping import Bookkeeping
from planner.mesh.evaluator import Evaluator
from planner.mesh.models import unit_of
from planner.mesh.production import stored, table_id
from planner.mesh.proposal import Proposal
from planner.mesh.signals import refuse_holes

logger = logging.getLogger(__name__)

_TAKEN_OVER: Final = (stages.PhysicalLayerUpdateStage, stages.BackfillStage, stages.MigrateSchemasStage)
_PRODUCTION: Final = DeployabilityIndex.all_deployable()


class Overwriter(Evaluator):
    def __init__(self, proposal: Proposal, books: Bookkeeping, before_promotion: Callable[[], None]) -> None:
        super().__init__(proposal, books, before_promotion)
        assert proposal.staging is not None
        self._staging, self._snapshots = proposal.staging, proposal.analysis.snapshots
        self._index, self._unaudited = _PRODUCTION, {}

    def _evaluate_stages(self, plan_stages: list[stages.PlanStage], plan: EvaluatablePlan) -> None:
        super()._evaluate_stages([stage for stage in plan_stages if not isinstance(stage, _TAKEN_OVER)], plan)

    def visit_environment_record_update_stage(
        self, stage: stages.EnvironmentRecordUpdateStage, plan: EvaluatablePlan
    ) -> None:
        staging = self._staging
        early = [key for key in self._snapshots if key not in staging.late]
        self.staged = {key: staging.staged[key] for key in early if key in staging.staged}
        try:
            self._build(early, self.staged, plan)
            self._audit_kept(early, plan)
            self._adopt()
            super().visit_environment_record_update_stage(stage, plan)
            # Should the apply stop from here on, no table passes for the new code's that is not.
            self._forget(self._snapshots[key] for key in staging.afresh)
            self._publish(self.staged, plan)
        finally:
            self._discard(self.staged)
        self._alter([s.name for s in staging.changed if s.name not in staging.late and _has_grants(s)], plan)
        self._finish_late(plan)

    def _finish_late(self, plan: EvaluatablePlan) -> None:
        """What reads a table that is altered in place can be built only after that."""
        staging, waiting = self._staging, []
        changed = {snapshot.name for snapshot in staging.changed}
        for key in (*(key for key in self._snapshots if key in staging.late), None):
            if key is not None and key not in staging.staged:
                waiting.append(key)
                continue
            self._alter([k for k in waiting if k in changed], plan)
            self._build(waiting, {}, plan)
            waiting = []
            if key is not None:
                staged = {key: staging.staged[key]}
                try:
                    self._build([key], staged, plan)
                    self._publish(staged, plan)
                finally:
                    self._discard(staged)

    def _build(self, keys: Sequence[str], staged: Mapping[str, Snapshot], plan: EvaluatablePlan) -> None:
        snapshots, missing = {**self._snapshots, **staged}, self._staging.missing
        work = {snapshots[key]: missing.get(key, NEVER) for key in keys if key in missing or key in staged}
        if not work:
            return
        self._discard(staged)
        self.snapshot_evaluator.create_physical_schemas(staged.values(), _PRODUCTION)
        stage = stages.BackfillStage(
            snapshot_to_intervals={snapshot: list(times) for snapshot, times in work.items()},
            selected_snapshot_ids={snapshot.snapshot_id for snapshot in work},
            all_snapshots=snapshots,
            deployability_index=_PRODUCTION,
        )
        with self.timed("computing"):
            BuiltInPlanEvaluator.visit_backfill_stage(self, stage, plan)
        self.state_sync.refresh_snapshot_intervals(list(work))
        refuse_holes(self._analysis, {s: work[s] - stored(s) for s in staged.values()})
        for snapshot, times in work.items():
            # An interval that is still under way runs, and is not recorded.
            self.note(snapshot.name, Work(run=times if snapshot.allow_partials else times & stored(snapshot)))

    def _audit_kept(self, keys: Sequence[str], plan: EvaluatablePlan) -> None:
        candidate = {**self._snapshots, **self.staged}
        scheduler = self.create_scheduler(candidate.values(), self.snapshot_evaluator)
        for key in keys:
            snapshot = self._snapshots[key]
            is_kept = key in self._analysis.backfill.recipes and key not in self.staged
            if is_kept and must_audit_stored(self._analysis, snapshot):
                self._audit(scheduler, snapshot, stored(snapshot), plan)
                self._progress(f"{snapshot.node.name}: audited its stored data")

    def _adopt(self) -> None:
        """With no interval on record, SQLMesh's next run would replace the table."""
        for key in self._analysis.unviewed.adopted:
            snapshot = self._snapshots[key]
            unit = unit_of(snapshot.node)
            first = unit.floor(self._analysis.first_moment(snapshot))
            self._record(snapshot, self._staging.due.get(key, NEVER))
            if not snapshot.intervals:
                self._record(snapshot, Times.between(unit.floor(first - 1), first))

    def _publish(self, staged: Mapping[str, Snapshot], plan: EvaluatablePlan) -> None:
        views = [self._snapshots[key] for key, snapshot in staged.items() if snapshot.is_view]
        with self.timed("copying"):
            for key, source in staged.items():
                if not source.is_view:
                    self._copy(source, self._snapshots[key], plan)
                    self._record(self._snapshots[key], stored(source))
                    self._progress(f"{source.node.name}: put in place")
            if views:
                # The first replaces those that exist, and the second creates the others.
                self._alter([view.name for view in views], plan)
                self.snapshot_evaluator.create(views, self._proposal.plan.snapshots, _PRODUCTION)
        for view in views:
            self._record(view, stored(staged[view.name]))

    def _copy(self, source: Snapshot, snapshot: Snapshot, plan: EvaluatablePlan) -> None:
        adapter, model = self._adapter(snapshot), snapshot.model
        table, types = snapshot.table_name(), adapter.columns(source.table_name())
        keys = (snapshot.name, *(parent.name for parent in snapshot.parents))
        arguments: dict[str, Any] = {
            "engine_adapter": adapter,
            "execution_time": plan.execution_time,
            "runtime_stage": RuntimeStage.CREATING,
            "snapshots": {key: self._snapshots[key] for key in keys if key in self._snapshots},
        }
        with adapter.transaction(), adapter.session(model.render_session_properties(**arguments)):
            if not adapter.SUPPORTS_REPLACE_TABLE and not self._fits(snapshot, types):
                adapter.drop_table(table, cascade=True)
            elif not adapter.SUPPORTS_REPLACE_TABLE and adapter.table_exists(table):
                # It keeps its indexes, so what runs only when a table is created must not run again.
                arguments["runtime_stage"] = RuntimeStage.EVALUATING
            adapter.replace_query(
                table,
                exp.select(*(exp.column(name, quoted=True) for name in types)).from_(source.table_name()),
                target_columns_to_types=types,
                table_format=model.table_format,
                storage_format=model.storage_format,
                partitioned_by=model.partitioned_by,
                partition_interval_unit=model.partition_interval_unit,
                clustered_by=model.clustered_by,
                table_properties=model.render_physical_properties(**arguments),
                table_description=model.description,
                column_descriptions=model.column_descriptions,
            )
            internals.grant(adapter, snapshot)
        # Indexes, grants and comments stay with the staged table. What other statements did is in the rows.
        impact = self._analysis.backfill.impacts.after.models[snapshot.name]
        if any(s.stage == "post" and is_harmless(s) for s in impact.logic.statements):
            for inside in (True, False):
                for statement in model.render_post_statements(inside_transaction=inside, **arguments):
                    if is_harmless(Statement("post", "", (statement,))):
                        adapter.execute(statement)

    def _fits(self, snapshot: Snapshot, types: Mapping[str, exp.DataType]) -> bool:
        """Whether production's table can stay, with the views on it, and only have its rows replaced."""
        adapter, impact = self._adapter(snapshot), self._analysis.backfill.impacts.by_key.get(snapshot.name)
        found = adapter.get_data_object(snapshot.table_name())
        if found is None or not found.type.is_table:
            return True
        settings = impact.edit.settings if impact and impact.edit else ()
        if impact and any(effect_of(name, impact.model) is not Effect.NONE for name in settings):
            return False
        return list(adapter.columns(snapshot.table_name()).items()) == list(types.items())

    def _alter(self, keys: Sequence[str], plan: EvaluatablePlan) -> None:
        if keys:
            stage = stages.MigrateSchemasStage(
                snapshots=[self._snapshots[key] for key in keys],
                all_snapshots=self._proposal.plan.snapshots,
                deployability_index=_PRODUCTION,
            )
            BuiltInPlanEvaluator.visit_migrate_schemas_stage(self, stage, plan)

    def _record(self, snapshot: Snapshot, times: Times) -> None:
        for start, end in times:
            self.state_sync.add_interval(snapshot, start, end, last_altered_ts=now_timestamp())
            snapshot.add_interval(start, end)

    def _forget(self, snapshots: Iterable[Snapshot]) -> None:
        snapshots = list(snapshots)
        self.state_sync.refresh_snapshot_intervals(snapshots)
        spans = [(s, (stored(s).start, stored(s).end)) for s in snapshots if s.intervals]
        self.state_sync.remove_intervals(spans, remove_shared_versions=True)
        for snapshot in snapshots:
            snapshot.intervals = []

    def _discard(self, staged: Mapping[str, Snapshot]) -> None:
        for snapshot in reversed(list(staged.values())):
            adapter, table = self._adapter(snapshot), snapshot.table_name()
            try:
                self._analysis.log.forget(table_id(snapshot))
                if snapshot.is_view:
                    adapter.drop_view(table, materialized=snapshot.is_materialized_view)
                else:
                    adapter.drop_table(table)
            except Exception:
                # Its schema may not exist yet. And an error here must not hide the one that led here.
                logger.info("Could not drop %s", table, exc_info=True)

    def _adapter(self, snapshot: Snapshot) -> EngineAdapter:
        return self.snapshot_evaluator.get_adapter(snapshot.model_gateway)


def _has_grants(snapshot: Snapshot) -> bool:
    return snapshot.is_materialized and not snapshot.is_seed and snapshot.model.grants is not None
