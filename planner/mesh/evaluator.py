"""Applies a plan through SQLMesh's own stages, carrying what need not be computed."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlmesh.core.plan import BuiltInPlanEvaluator, EvaluatablePlan, stages
from sqlmesh.core.scheduler import Scheduler
from sqlmesh.core.snapshot import DeployabilityIndex, Snapshot
from sqlmesh.utils.date import now_timestamp

from planner.backfill import Task, Work, split
from planner.domain.errors import PlannerError
from planner.domain.times import NEVER, Times
from planner.mesh.audits import must_audit_stored, reads_changed_models, run_audits
from planner.mesh.bookkeeping import Bookkeeping
from planner.mesh.carry import Carrier, FaultyModelError
from planner.mesh.console import describe
from planner.mesh.cutoff import Cutoff
from planner.mesh.edges import with_safe_edges
from planner.mesh.failures import lost_connection
from planner.mesh.production import stored
from planner.mesh.proposal import Proposal
from planner.mesh.schedule import waiting
from planner.mesh.signals import refuse_holes


class Evaluator(BuiltInPlanEvaluator):
    def __init__(self, proposal: Proposal, books: Bookkeeping, before_promotion: Callable[[], None]) -> None:
        context = proposal.analysis.project.context
        super().__init__(
            context.state_sync,
            context.snapshot_evaluator,
            context.create_scheduler,
            context.default_catalog,
            context.console,
        )
        self._proposal, self._analysis, self._books = proposal, proposal.analysis, books
        self._before_promotion, self._check_lock = before_promotion, context.check_lock
        self._progress = proposal.analysis.project.listener.progress
        self._index = proposal.schedule.writable(proposal.plan.deployability_index)
        self._unaudited = {
            s.name: stored(s)
            for s in self._analysis.order
            if s.name in self._analysis.backfill.recipes and must_audit_stored(self._analysis, s)
        }
        self.done: dict[str, Work] = {}
        self.seconds: dict[str, float] = defaultdict(float)
        self.warnings: list[str] = []
        self.is_promoted = False
        self.staged: dict[str, Snapshot] = {}
        """Where production has no view layer: versions whose `table_name` is where their new rows wait."""

    def visit_audit_only_run_stage(self, stage: stages.AuditOnlyRunStage, plan: EvaluatablePlan) -> None:
        """SQLMesh would pass a failed audit on the second attempt. `_audit_stored` runs them instead."""

    def visit_physical_layer_update_stage(
        self, stage: stages.PhysicalLayerUpdateStage, plan: EvaluatablePlan
    ) -> None:
        # A reused model's dev table would stay empty, and creating it would run the model's statements.
        index = stage.deployability_index
        needed = [s for s in stage.snapshots if index.is_deployable(s) or not index.is_representative(s)]
        super().visit_physical_layer_update_stage(replace(stage, snapshots=needed), plan)

    def visit_migrate_schemas_stage(self, stage: stages.MigrateSchemasStage, plan: EvaluatablePlan) -> None:
        if needed := [snapshot for snapshot in stage.snapshots if self._needs_migration(snapshot)]:
            super().visit_migrate_schemas_stage(replace(stage, snapshots=needed), plan)

    def visit_environment_record_update_stage(
        self, stage: stages.EnvironmentRecordUpdateStage, plan: EvaluatablePlan
    ) -> None:
        self._audit_stored(plan, list(self._unaudited))
        self._before_promotion()
        self._check_lock()
        self._progress(f"Promoting {plan.environment.name}")
        self._books.before_promotion()
        super().visit_environment_record_update_stage(stage, plan)
        self.is_promoted = True
        self._books.after_promotion()

    def visit_unpause_stage(self, stage: stages.UnpauseStage, plan: EvaluatablePlan) -> None:
        self._stop_if_overtaken(plan)
        super().visit_unpause_stage(stage, plan)

    def visit_virtual_layer_update_stage(
        self, stage: stages.VirtualLayerUpdateStage, plan: EvaluatablePlan
    ) -> None:
        self._stop_if_overtaken(plan)
        super().visit_virtual_layer_update_stage(self._with_leftovers(stage, plan), plan)

    def _with_leftovers(
        self, stage: stages.VirtualLayerUpdateStage, plan: EvaluatablePlan
    ) -> stages.VirtualLayerUpdateStage:
        """SQLMesh forgets the views that an interrupted promotion had yet to drop."""
        diff = self._analysis.diff
        if plan.is_dev or not diff.is_unfinalized_environment:
            return stage
        gone = (
            info
            for info in diff.previous_finalized_snapshots or ()
            if info.name not in self._analysis.snapshots
        )
        left = self.state_sync.get_snapshots(
            [
                info
                for info in gone
                if info.is_model and not info.is_symbolic and info.virtual_environment_mode.is_full
            ]
        )
        return replace(
            stage,
            demoted_snapshots=stage.demoted_snapshots | {snapshot.table_info for snapshot in left.values()},
            demoted_environment_naming_info=stage.demoted_environment_naming_info
            or plan.environment.naming_info,
            all_snapshots=left | stage.all_snapshots,
        )

    def _stop_if_overtaken(self, plan: EvaluatablePlan) -> None:
        """SQLMesh notices only after it has replaced the other plan's views."""
        current = self.state_sync.get_environment(plan.environment.name)
        if current and current.plan_id != plan.plan_id:
            self.is_promoted = False
            raise PlannerError(f"Another plan was applied to {current.name} while this one was under way.")

    def visit_backfill_stage(self, stage: stages.BackfillStage, plan: EvaluatablePlan) -> None:
        if not stage.snapshot_to_intervals:
            return
        analysis, schedule = self._analysis, self._proposal.schedule
        # Before any work is spent, the audits that need none.
        self._audit_stored(
            plan, [k for k in self._unaudited if not reads_changed_models(analysis, analysis.snapshots[k])]
        )

        index = schedule.writable(stage.deployability_index)
        missing = {
            snapshot.name: Times.of(intervals) for snapshot, intervals in stage.snapshot_to_intervals.items()
        }
        tasks = schedule.tasks(missing, index)
        shrinkable = [
            key
            for key, task in tasks.items()
            if task.work.run & task.settled and analysis.backfill.may_shrink(key)
        ]
        questions = (question for key in shrinkable for question in analysis.backfill.questions(key))
        cutoff = Cutoff(analysis, self.snapshot_evaluator, index, questions)
        run = _Run(self, stage, plan, index)
        try:
            for snapshot in _by_depth(analysis.order):
                key, task = snapshot.name, tasks.get(snapshot.name)
                if task is None:
                    is_selected = snapshot.snapshot_id in (stage.selected_snapshot_ids or ())
                    needs_table = not (index.is_representative(snapshot) or snapshot.is_symbolic)
                    run.add(key, NEVER if is_selected and needs_table else None)
                    continue
                if task.work.carry or key in shrinkable:
                    run.finish_parents_of(snapshot)
                work = self._narrowed(key, task, cutoff) if key in shrinkable else task.work
                if work.carry:
                    self._carry(snapshot, work, run, plan)
                run.add(key, work.run if work.run or not work.carry else None)
            run.finish()
            if not plan.is_dev and not self.is_promoted:
                refuse_holes(analysis, {analysis.snapshots[key]: times for key, times in run.left.items()})
            with self.timed("comparing"):
                for key in sorted(tasks.keys() & self.done.keys()):
                    cutoff.check_history(key, self.done[key].run)
        finally:
            self.warnings += cutoff.warnings

    def _needs_migration(self, snapshot: Snapshot) -> bool:
        """Only a change in place alters a table's columns; grants are applied on the same occasion.

        For any other table, SQLMesh could mistake its own guess at a column's type for a change.
        """
        old = self._analysis.predecessor(snapshot.name)
        has_grants = snapshot.model.grants or (old and old.is_model and old.model.grants)
        return bool(has_grants) or self._proposal.versions.is_left_to_sqlmesh(snapshot)

    def _narrowed(self, key: str, task: Task, cutoff: Cutoff) -> Work:
        backfill = self._analysis.backfill
        with self.timed("comparing"):
            stale = backfill.narrowed(key, cutoff)
        work = split(backfill.impacts.after.models[key], task.missing, task.settled, stale)
        return with_safe_edges(self._analysis.snapshots[key].model, work, task.work.run)

    def _carry(self, snapshot: Snapshot, work: Work, run: _Run, plan: EvaluatablePlan) -> None:
        key, name, started = snapshot.name, snapshot.node.name, time.perf_counter()
        old, projection = self._analysis.predecessor(key), self._analysis.backfill.recipes[key].projection
        assert old is not None and projection is not None
        self._check_lock()
        with self.timed("copying"):
            try:
                carrier = Carrier(
                    self.snapshot_evaluator, self._analysis.snapshots, run.index, plan.execution_time
                )
                carrier.check(old, projection, self._analysis.backfill.impacts.before.meaning(old.name))
                carrier.carry(snapshot, old, projection, work.carry)
            except Exception as error:
                if isinstance(error, FaultyModelError) or lost_connection(error):
                    raise
                raise PlannerError(
                    f"{name} could not be filled from its old table: {error}\n"
                    "To compute it instead, pass --no-derive --no-patch --no-cutoff."
                ) from error
        self._audit(run.scheduler, snapshot, work.carry, plan)
        if work.run and snapshot.is_incremental_by_time_range:
            # An audit such as unique_values can hold for each part, and fail for the whole.
            self._unaudited[key] = self._unaudited.get(key, NEVER) | work.carry | work.run
        self._check_lock()
        self._books.carried(snapshot, old, work.carry)
        for start, end in work.carry:
            self.state_sync.add_interval(snapshot, start, end, last_altered_ts=now_timestamp())
            # With none in memory, SQLMesh's next insert would replace the table.
            for copy in (snapshot, run.snapshots[key]):
                copy.add_interval(start, end)
        self.note(key, Work(carry=work.carry))
        span = f" {describe(work.carry)}" if snapshot.is_incremental else ""
        self._progress(f"{name}: carried{span} from the old table ({time.perf_counter() - started:.1f} s)")

    def _audit_stored(self, plan: EvaluatablePlan, keys: list[str]) -> None:
        if not keys:
            return
        scheduler = self.create_scheduler(self._analysis.order, self.snapshot_evaluator)
        for key in keys:
            snapshot, times = self._analysis.snapshots[key], self._unaudited.pop(key)
            if (
                snapshot.model.audits_with_args
                and self._index.is_representative(snapshot)
                and not snapshot.is_paused_forward_only
            ):
                self._audit(scheduler, snapshot, times, plan)
                self._progress(f"{snapshot.node.name}: audited its stored data")

    def _audit(self, scheduler: Scheduler, snapshot: Snapshot, times: Times, plan: EvaluatablePlan) -> None:
        with self.timed("auditing"):
            run_audits(
                scheduler, snapshot, times, self._index, plan.environment.naming_info, plan.execution_time
            )

    def compute(self, stage: stages.BackfillStage, plan: EvaluatablePlan) -> dict[str, Times]:
        """Have SQLMesh run these intervals. Returns those that it left, because a signal was not ready."""
        planned = {
            snapshot.name: Times.of(intervals) for snapshot, intervals in stage.snapshot_to_intervals.items()
        }
        self._check_lock()
        self._books.computing({self._analysis.snapshots[key]: times for key, times in planned.items()})
        with self.timed("computing"):
            super().visit_backfill_stage(stage, plan)
        ours = [self._analysis.snapshots[key] for key in planned]
        self.state_sync.refresh_snapshot_intervals(ours)
        left = {}
        for snapshot in ours:
            key = snapshot.name
            has = (
                stored(snapshot)
                if stage.deployability_index.is_deployable(snapshot)
                else Times.of(snapshot.dev_intervals)
            )
            # An interval that is still under way runs, and is not recorded.
            if not snapshot.allow_partials and (unready := planned[key] - has):
                left[key] = unready
            self.note(key, Work(run=planned[key] - left.get(key, NEVER)))
        return left

    def note(self, key: str, work: Work) -> None:
        before = self.done.get(key, Work())
        self.done[key] = Work(before.run | work.run, before.carry | work.carry)

    @contextmanager
    def timed(self, activity: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[activity] += time.perf_counter() - started


class _Run:
    """Collects models for SQLMesh's scheduler, and hands them over only when a result is needed.

    A plan with nothing to carry or compare thus runs in one go, with all of SQLMesh's concurrency.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        stage: stages.BackfillStage,
        plan: EvaluatablePlan,
        index: DeployabilityIndex,
    ) -> None:
        self._evaluator, self._stage, self._plan = evaluator, stage, plan
        self.index, self.snapshots = index, stage.all_snapshots
        self.scheduler = evaluator.create_scheduler(self.snapshots.values(), evaluator.snapshot_evaluator)
        self._pending: dict[str, Times] = {}
        self._unfinished: set[str] = set()
        self.left: dict[str, Times] = {}

    def add(self, key: str, times: Times | None) -> None:
        """With no intervals its table is only created; with None there is nothing to do."""
        if times is not None:
            self._pending[key] = times
        if times is not None or self._waits(self.snapshots[key]):
            self._unfinished.add(key)

    def finish_parents_of(self, snapshot: Snapshot) -> None:
        if self._waits(snapshot):
            self.finish()

    def finish(self) -> None:
        intervals = {}
        for key, times in self._pending.items():
            snapshot = self.snapshots[key]
            if waits := waiting(snapshot, self.left):
                self.left[key] = waits
            intervals[snapshot] = list(times - waits)
        self._pending, self._unfinished = {}, set()
        if intervals:
            selected = {snapshot.snapshot_id for snapshot in intervals}
            stage = replace(
                self._stage,
                snapshot_to_intervals=intervals,
                selected_snapshot_ids=selected,
                deployability_index=self.index,
            )
            for key, times in self._evaluator.compute(stage, self._plan).items():
                self.left[key] = self.left.get(key, NEVER) | times

    def _waits(self, snapshot: Snapshot) -> bool:
        return any(parent.name in self._unfinished for parent in snapshot.parents)


def _by_depth(order: Sequence[Snapshot]) -> list[Snapshot]:
    depth: dict[str, int] = {}
    for snapshot in order:
        depth[snapshot.name] = 1 + max((depth.get(parent.name, 0) for parent in snapshot.parents), default=0)
    return sorted(order, key=lambda snapshot: depth[snapshot.name])
