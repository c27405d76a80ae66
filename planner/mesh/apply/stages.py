"""Runs the stages of SQLMesh's own apply one by one."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.macros import RuntimeStage
from sqlmesh.core.plan import BuiltInPlanEvaluator, stages
from sqlmesh.core.scheduler import Scheduler
from sqlmesh.core.snapshot import DeployabilityIndex, Snapshot, SnapshotIntervals
from sqlmesh.utils import CorrelationId
from sqlmesh.utils.date import now_timestamp

from planner.domain.times import NEVER, Times
from planner.mesh.apply.workers import Workers
from planner.mesh.compat import private
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.state.locks.base import Lock
from planner.mesh.state.self_test import Confused
from planner.mesh.state.tables import stored, with_parents

_Stage = TypeVar("_Stage")
PRODUCTION = DeployabilityIndex.all_deployable()


class Stages(BuiltInPlanEvaluator):
    """SQLMesh's plan evaluator, by stage. It calls `check_lock`, which can raise, before each batch."""

    def __init__(self, proposal: ProposedPlan, lock: Lock, confused: Confused) -> None:
        context = proposal.analysis.project.context
        evaluator = context.snapshot_evaluator.set_correlation_id(
            CorrelationId.from_plan_id(proposal.plan.plan_id)
        )
        super().__init__(context.state_sync, evaluator, context.create_scheduler, context.default_catalog)
        self.lock, self._confused = lock, confused
        self.workers = Workers(evaluator, self.state_sync, context.tasks_at_once, _plain_tables(proposal))
        self.plan, self._index = proposal.plan.to_evaluatable(), proposal.index
        self._stages = stages.build_plan_stages(self.plan, self.state_sync, self.default_catalog)
        backfills = self.find(stages.BackfillStage)
        self.still_missing = {
            snapshot.name: Times.of(intervals)
            for stage in backfills
            for snapshot, intervals in stage.snapshot_to_intervals.items()
        }
        """What SQLMesh finds missing now. A scheduled run can have filled some since the plan was made."""
        for key, fresh in backfills[0].all_snapshots.items() if backfills else ():
            ours = proposal.analysis.snapshots[key]
            ours.intervals, ours.dev_intervals = list(fresh.intervals), list(fresh.dev_intervals)

    def check_lock(self) -> None:
        """Raise if the lock is lost, or the apply was interrupted."""
        self.workers.check()
        self.lock.check()

    def _must_stop(self) -> bool:
        self.check_lock()
        return False

    def find(self, kind: type[_Stage]) -> list[_Stage]:
        return [stage for stage in self._stages if isinstance(stage, kind)]

    def run(self, *kinds: type[stages.PlanStage]) -> None:
        """The plan's stages of these kinds, as SQLMesh has made them."""
        self.run_these(stage for kind in kinds for stage in self.find(kind))

    def run_these(self, chosen: Iterable[stages.PlanStage]) -> None:
        private.evaluate_stages(self, chosen, self.plan, self._must_stop)

    def compute(
        self, work: Mapping[str, Times], snapshots: Mapping[str, Snapshot], index: DeployabilityIndex
    ) -> None:
        """Run and audit these intervals. A model with none only has its table created."""
        self.check_lock()
        stage = stages.BackfillStage(
            snapshot_to_intervals={snapshots[key]: list(times) for key, times in work.items()},
            selected_snapshot_ids={snapshots[key].snapshot_id for key in work},
            all_snapshots=dict(snapshots),
            deployability_index=index,
        )
        self.run_these([stage])
        self.state_sync.refresh_snapshot_intervals([snapshots[key] for key in work])

    def migrate(self, chosen: Collection[Snapshot], snapshots: Mapping[str, Snapshot]) -> None:
        """Give tables the columns and grants of their code, and define views anew."""
        if chosen:
            by_id = {snapshot.snapshot_id: snapshot for snapshot in snapshots.values()}
            self.run_these([stages.MigrateSchemasStage(list(chosen), by_id, PRODUCTION)])

    def record(self, snapshot: Snapshot, times: Times, at: int | None = None) -> None:
        """Note that the table has rows which SQLMesh did not compute."""
        whole = Times.of(snapshot.inclusive_exclusive(*span, strict=False, expand=False) for span in times)
        if not whole:
            return
        rows = SnapshotIntervals(
            name=snapshot.name,
            identifier=snapshot.identifier,
            version=snapshot.version_get_or_generate(),
            dev_version=snapshot.dev_version,
            intervals=list(whole),
            last_altered_ts=at or now_timestamp(),
        )
        self.state_sync.add_snapshots_intervals([rows])
        # With none in memory, SQLMesh's next insert would replace the table.
        snapshot.intervals = list(stored(snapshot) | whole)

    def adapter(self, snapshot: Snapshot) -> EngineAdapter:
        return self.snapshot_evaluator.get_adapter(snapshot.model_gateway)

    def confused(self, snapshot: Snapshot) -> frozenset[exp.DType]:
        """The types whose hash has failed the self-test on the model's gateway."""
        return self._confused.get(snapshot.model_gateway, frozenset())

    def session(
        self, snapshot: Snapshot, tables: Mapping[str, Snapshot], times: Times = NEVER
    ) -> AbstractContextManager[None]:
        """The model's `session_properties`, such as its warehouse and labels, hold for the queries inside."""
        if not (snapshot.is_model and snapshot.model.session_properties):
            return nullcontext()
        adapter = self.adapter(snapshot)
        properties = snapshot.model.render_session_properties(
            start=times.start if times else self.plan.start,
            end=times.end if times else self.plan.end,
            execution_time=self.plan.execution_time,
            engine_adapter=adapter,
            snapshot=snapshot,
            snapshots=with_parents(snapshot, tables),
            deployability_index=self._index,
            runtime_stage=RuntimeStage.EVALUATING,
        )
        return adapter.session(properties)

    def scheduler(self, snapshots: Mapping[str, Snapshot]) -> Scheduler:
        return self.create_scheduler(snapshots.values(), self.snapshot_evaluator)


def _plain_tables(proposal: ProposedPlan) -> list[str]:
    """The old and new tables of the changed models, where only SQL statements write to them."""
    analysis = proposal.analysis
    pairs = ((analysis.snapshots.get(key), analysis.predecessor(key)) for key in analysis.backfill.recipes)
    found = (each for pair in pairs for each in pair if each and each.is_model and each.is_materialized)
    return [each.table_name() for each in found if each.model.is_sql and not each.is_custom]
