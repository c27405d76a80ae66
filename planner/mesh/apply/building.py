"""Builds a plan's tables aside. Each model's work is narrowed, copied, computed, and checked for history.

A model starts as soon as its parents are done, so unrelated models run side by side (see `workers`).
"""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sqlmesh.core.plan import stages as mesh_stages
from sqlmesh.core.snapshot import Snapshot

from planner.analysis.backfill import Task, Work, split
from planner.domain.times import ALWAYS, NEVER, Times
from planner.domain.verdicts import Settlement
from planner.mesh.apply.auditing import Auditor
from planner.mesh.apply.bookkeeping import Bookkeeping
from planner.mesh.apply.computing import Computation, batches_at_once
from planner.mesh.apply.copying import Copier, FaultyModelError
from planner.mesh.apply.costs import by_cost
from planner.mesh.apply.cutoff import Cutoff
from planner.mesh.apply.effort import Effort
from planner.mesh.apply.history.guard import HistoryGuard
from planner.mesh.apply.history.keeping import put_back
from planner.mesh.apply.history.search import Loss
from planner.mesh.apply.history.table_pair import OldAndNew
from planner.mesh.apply.in_place import drop_what_is_equal, leave_in_place
from planner.mesh.apply.sharing import Sharing
from planner.mesh.apply.stages import Stages
from planner.mesh.apply.stand_ins import StandIn, StandIns
from planner.mesh.apply.workers import Steps
from planner.mesh.plan.batch_edges import rendered_for, with_safe_edges
from planner.mesh.plan.outdated import replayable
from planner.mesh.plan.probing import probed
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.plan.schedule import waiting
from planner.mesh.project.console import describe
from planner.mesh.project.errors import lost_connection, message_of
from planner.mesh.state.tables import stored

logger = logging.getLogger(__name__)


class TableBuilder:
    """The builder fills the tables of one proposed plan, and leaves production as it is."""

    def __init__(
        self,
        proposal: ProposedPlan,
        stages: Stages,
        stand_ins: StandIns,
        guard: HistoryGuard,
        auditor: Auditor,
        effort: Effort,
    ) -> None:
        self._proposal, self._analysis, self._placement = proposal, proposal.analysis, proposal.placement
        self.stages, self._stand_ins, self._guard, self._effort = stages, stand_ins, guard, effort
        self._books, self._progress = Bookkeeping(proposal), proposal.analysis.project.listener.progress
        self.sharing = Sharing(proposal)
        self.tables = dict(proposal.analysis.snapshots)
        """For each model, the snapshot whose table shows what the promotion would serve."""
        self._cutoff = Cutoff(
            proposal, stages, self.tables, effort.warnings, self.sharing.equal, guard.findings.rows
        )
        self.auditor = auditor
        self.held_back: dict[str, Times] = {}
        """The intervals that were planned and did not run, because a signal was not ready."""
        self._computing: dict[str, tuple[Computation, Times]] = {}
        self._narrowed: dict[str, Work] = {}
        self._redo: dict[str, Times] = {}
        self._unchecked = {
            snapshot.name for snapshot in self._analysis.order if guard.concerns(snapshot.name)
        }
        self._postponed: set[str] = set()
        """The models that picked up rows which the plan must be widened for, and all that read them."""
        self._unrecorded = {
            s.name for s in self._analysis.order if s.snapshot_id in self._analysis.diff.new_snapshots
        }

    def run(self) -> bool:
        """False if some models were left out, for a new plan that is wider or shares their tables."""
        order, tasks = self._analysis.order, self._proposal.tasks
        self.stages.run(mesh_stages.PhysicalLayerSchemaCreationStage)
        unsettled = [key for key, task in tasks.items() if task.may_follow and task.is_built]
        self.auditor.run_those_that_need_no_work(self.tables, unsettled)
        # The adapter keeps the answer, so that the catalog is asked once for each schema.
        to_compute = [s for s in order if s.name in tasks and tasks[s.name].work.run]
        self.stages.snapshot_evaluator.get_snapshots_to_create(to_compute, self._proposal.index)
        try:
            pending = set(self.tables)
            while pending and not self._postponed:
                self.stages.workers.run(
                    {s.name: self._steps(s) for s in order if s.name in pending},
                    after={s.name: [parent.name for parent in s.parents] for s in order},
                )
                pending = self.sharing.resume()
        except BaseException:
            # An error here must not hide the one that led here. The next apply checks those tables again.
            with suppress(Exception):
                self._books.checked(self._guard.take_checks())
            raise
        self._books.checked(self._guard.take_checks())
        self._books.built()
        if self._postponed:
            self.sharing.equal.clear()
        elif not self.sharing.equal:
            self._create_the_rest()
        return not (self._postponed or self.sharing.equal)

    def _steps(self, snapshot: Snapshot) -> Steps:
        """Only a model whose batches can run side by side needs more than one node of the graph."""
        start, compute, finish = (
            partial(step, snapshot) for step in (self._start, self._run_batches, self._finish)
        )
        has_work = self._proposal.tasks.get(snapshot.name, Task()).work.run
        if has_work and (lanes := batches_at_once(snapshot, self.stages.workers.count)) > 1:
            return [[start], [compute] * lanes, [finish]]

        def build() -> None:
            start()
            compute()
            finish()

        return [[build]]

    def _start(self, snapshot: Snapshot) -> None:
        """Narrow the model's work, copy what can be copied, and prepare to compute the rest."""
        key = snapshot.name
        if any(parent.name in self._postponed for parent in snapshot.parents):
            self._postponed.add(key)
        elif key in self._placement.stand_ins:
            self._prepare_stand_in(key)
        elif key not in self._placement.late and not self.sharing.is_blocked(snapshot):
            if key not in self._narrowed:
                self._narrowed[key] = self._narrow(snapshot, self._proposal.tasks.get(key, Task()))
            if self.sharing.puts_off(snapshot, self._narrowed[key]):
                return
            work = self._still_to_do(snapshot, self._narrowed[key])
            if work.run and snapshot.is_model:
                # What was checked before the plan was made again is about to change.
                self._guard.findings.seen.discard(snapshot.table_name())
            if work.copy and not self._copy(snapshot, work):
                work = Work(work.run | work.copy)
            if work.run or (not work.copy and self._lacks_table(snapshot)):
                self._prepare_batches(key, work.run)

    def _finish(self, snapshot: Snapshot) -> None:
        """Compare the finished table with the one that it replaces."""
        key = snapshot.name
        self._note_batches(key)
        if key in self._unchecked and key not in self._postponed | self.sharing.waiting:
            with self._effort.timed("checking"), self.stages.session(snapshot, self.tables):
                if self._check(key):
                    self._unchecked.remove(key)
                else:
                    self._postponed.add(key)
        if key in self._placement.afresh and key in self._stand_ins.by_key and key not in self._postponed:
            with self._effort.timed("comparing"):
                drop_what_is_equal(self._proposal, self.stages, self._stand_ins.by_key[key], self._cutoff)

    def _narrow(self, snapshot: Snapshot, task: Task) -> Work:
        """The planned work, with less to compute where the engine shows that intervals can be copied."""
        key, backfill = snapshot.name, self._analysis.backfill
        if key not in self._cutoff.readers:
            return task.work
        with self._effort.timed("comparing"):
            with self.stages.session(snapshot, self.tables, task.work.run):
                bite = probed(
                    self._analysis, self.stages.adapter(snapshot), key, task.work.run & task.settled
                )
            stale = backfill.narrowed(key, self._cutoff, bite.times)
            work = split(backfill.impacts.after.models[key], task.missing, task.settled, stale)
            work = by_cost(self._analysis, self.stages, snapshot, work, task.work.run)
        return with_safe_edges(rendered_for(snapshot, self.tables), work, task.work.run)

    def _still_to_do(self, snapshot: Snapshot, work: Work) -> Work:
        """Without what a scheduled run has filled since, and with what must follow a parent's kept rows."""
        if self._placement.is_live(snapshot) and not self._proposal.plan.is_dev:
            work = Work(work.run & self.stages.still_missing.get(snapshot.name, NEVER))
        if not (redo := self._redo.pop(snapshot.name, NEVER)):
            return work
        if snapshot.is_incremental_by_time_range:
            return Work(work.run | redo, work.copy - redo)
        return Work(work.run | work.copy | redo)

    def _record_snapshots(self, key: str | None = None) -> None:
        """Before a table is made for the model, so that SQLMesh's janitor knows of it.

        A stored snapshot cannot get another table, so those are left out that may yet share one, and the
        models below those or below an unchecked table.
        """
        if key is not None and key not in self._unrecorded:
            return
        unsettled, settled = set(self._unchecked), []
        for snapshot in self._analysis.order:
            if snapshot.name in self.sharing.candidates or any(p.name in unsettled for p in snapshot.parents):
                unsettled.add(snapshot.name)
            elif snapshot.name in self._unrecorded:
                settled.append(snapshot)
        if settled:
            self.stages.run_these([mesh_stages.CreateSnapshotRecordsStage(settled)])
            self._unrecorded -= {snapshot.name for snapshot in settled}

    def _create_the_rest(self) -> None:
        self._record_snapshots()
        index, late = self._proposal.index, self._placement.late
        for stage in self.stages.find(mesh_stages.PhysicalLayerUpdateStage):
            # A reused model's dev table would stay empty, and creating it would run the model's statements.
            needed = (s for s in stage.snapshots if index.is_deployable(s) or not index.is_representative(s))
            needed = (s for s in needed if s.name not in late and s.name not in self._placement.missing)
            self.stages.run_these([replace(stage, snapshots=list(needed), deployability_index=index)])

    def _lacks_table(self, snapshot: Snapshot) -> bool:
        index, plan = self._proposal.index, self._proposal.plan
        if not snapshot.is_model or snapshot.is_symbolic or not plan.is_selected_for_backfill(snapshot.name):
            return False
        is_new = (
            index.is_deployable(snapshot) and not stored(snapshot) and not self._placement.is_live(snapshot)
        )
        return is_new or not index.is_representative(snapshot)

    def _prepare_stand_in(self, key: str) -> None:
        times, made = self._placement.stand_ins[key], self._stand_ins.by_key.get(key)
        is_same = made and made.real.snapshot_id == self.tables[key].snapshot_id and not made.real.is_view
        if made and is_same and not times - made.times - made.left:
            # It was built before the plan was widened.
            self.tables[key] = made.shown
            return
        with self._effort.timed("copying"), self.stages.session(self.tables[key], self.tables):
            times = self._stand_ins.prepare(self._proposal, self.stages, key, times, self.tables)
        if (task := self._proposal.tasks.get(key, Task())).settled:
            stand_in = self._stand_ins.by_key[key]
            times = self._copy_aside(stand_in, self._narrow(stand_in.real, task))
        self._prepare_batches(key, times)

    def _copy_aside(self, stand_in: StandIn, work: Work) -> Times:
        """Give a stand-in the old rows that are still right. Returns what is left to compute."""
        key = stand_in.real.name
        self.tables[key], stand_in.times = stand_in.table, work.run | work.copy
        with self._effort.timed("copying"), self.stages.session(stand_in.real, self.tables):
            is_left = leave_in_place(self._proposal, self.stages, stand_in, work, self.tables)
        if is_left:
            self._effort.note(key, Work(copy=work.copy))
            self.auditor.add(key, work.copy | work.run)
        elif work.copy and not self._copy(stand_in.table, work):
            return work.run | work.copy
        return work.run

    def _compute(self, key: str, times: Times) -> None:
        self._prepare_batches(key, times)
        self._run_batches(self.tables[key])
        self._note_batches(key)

    def _prepare_batches(self, key: str, times: Times) -> None:
        self.stages.check_lock()
        self._record_snapshots(key)
        waits = waiting(self.tables[key], self.held_back)
        if stand_in := self._stand_ins.by_key.get(key):
            self.tables[key] = stand_in.table
        self._books.computing({self.tables[key]: times - waits})
        snapshot, done = self.tables[key], self._effort.done
        computation = Computation(self.stages, snapshot, self.tables, self._proposal.index)
        with self._effort.timed("computing"):
            ran = {parent.name: done[parent.name].run for parent in snapshot.parents if parent.name in done}
            ready = computation.prepare(times - waits, ran)
        if held := waits | (times - ready):
            self.held_back[key] = self.held_back.get(key, NEVER) | held
        self._computing[key] = computation, times & ready

    def _run_batches(self, snapshot: Snapshot) -> None:
        if snapshot.name in self._computing:
            with self._effort.timed("computing"):
                self._computing[snapshot.name][0].run()

    def _note_batches(self, key: str) -> None:
        if key in self._computing:
            computation, times = self._computing.pop(key)
            computation.finish()
            self._effort.note(key, Work(run=times))
            if key in self._stand_ins.by_key:
                self.tables[key] = self._stand_ins.show(self._proposal, self.stages, key)

    def _copy(self, snapshot: Snapshot, work: Work) -> bool:
        """False if the engine rejects the copy, or it lacks rows. The model must then be computed."""
        key, name, started = snapshot.name, snapshot.node.name, time.perf_counter()
        backfill, old = self._analysis.backfill, self._analysis.predecessor(key)
        projection = backfill.projection(key)
        assert old is not None and projection is not None
        self.stages.check_lock()
        self._record_snapshots(key)
        stages = self.stages
        copier = Copier(
            stages.snapshot_evaluator,
            self.tables,
            self._proposal.index,
            stages.plan.execution_time,
            backfill.recipes[key].answer,
        )
        try:
            with self._effort.timed("copying"), stages.session(snapshot, self.tables, work.copy):
                copier.check(old, projection, backfill.impacts.before.meaning(old.name))
                copier.copy(snapshot, old, projection, work.copy)
                copier.check_rows(snapshot, old, work.copy)
                copier.export(snapshot, backfill.impacts.after.models[key], work.copy)
        except Exception as error:
            if isinstance(error, FaultyModelError) or lost_connection(error):
                raise
            logger.info("Could not copy %s", key, exc_info=True)
            self._discard_copy(snapshot)
            cause = message_of(error).partition("\n")[0]
            self._effort.warnings.append(f"{name} was computed, since it could not be copied: {cause}")
            return False
        self.auditor.run(snapshot, work.copy, self.tables)
        if work.run and snapshot.is_incremental_by_time_range:
            # An audit such as unique_values can hold for each part, and fail for the whole.
            self.auditor.add(key, work.copy | work.run)
        self._record_copy(snapshot, old, work.copy)
        span = f" {describe(work.copy)}" if snapshot.is_incremental else ""
        self._progress(f"{name}: copied{span} from the old table ({time.perf_counter() - started:.1f} s)")
        return True

    def _discard_copy(self, snapshot: Snapshot) -> None:
        if not snapshot.is_incremental_by_time_range:
            self._forget({snapshot.name: stored(snapshot)})
        if not snapshot.intervals:
            self.stages.adapter(snapshot).drop_table(snapshot.table_name())

    def _record_copy(self, snapshot: Snapshot, old: Snapshot, times: Times) -> None:
        self.stages.check_lock()
        self.stages.record(snapshot, times, at=self._books.copied(snapshot, old, times))
        self._effort.note(snapshot.name, Work(copy=times))

    def _check(self, key: str) -> bool:
        """False if a reader has to follow the table into intervals that the plan does not give it."""
        guard, name = self._guard, self.tables[key].table_name()
        if name in guard.findings.seen or not (pair := self._old_and_new(key)).times:
            return True
        held = pair.stand_in.restored if pair.stand_in else stored(pair.new)
        earlier = held - self._effort.done.get(key, Work()).run
        if empty := guard.refillable(pair, earlier, self.tables):
            empty = replayable(self._analysis, pair.new, empty) if pair.is_by_time else empty
            self._forget_readers(key, empty)
            self._compute(key, empty)
            pair = self._old_and_new(key)
        with guard.replays(key) as replays:
            loss, settled = guard.find_loss(pair, replays) or (None, None)
            if loss and settled in (Settlement.KEPT, Settlement.PRESERVED):
                self._keep(pair, loss)
                pair = self._old_and_new(key)
            guard.findings.seen.add(name)
            return not guard.find_moves(pair, replays)

    def _old_and_new(self, key: str) -> OldAndNew:
        return OldAndNew(self._proposal, self.stages, key, self._stand_ins.by_key.get(key))

    def _keep(self, pair: OldAndNew, loss: Loss) -> None:
        key, stand_in = pair.key, pair.stand_in
        target = stand_in.table if stand_in else pair.new
        # What a model that reads itself computed after the gap has built on the gap.
        later = (stored(pair.new) & loss.times.onward()) - loss.times if target.depends_on_self else NEVER
        self._forget_readers(key, (loss.times | later) or ALWAYS)
        self._forget({} if stand_in else {key: later})
        self._books.kept(self._analysis.snapshots[key], loss.times or stored(target), for_now=not stand_in)
        with self._effort.timed("copying"):
            put_back(pair, loss, target, self._analysis.backfill.formulas(key) if pair.has_edit else None)
        if stand_in:
            stand_in.times |= loss.times | later
            self.stages.record(target, loss.times)
            self.tables[key] = self._stand_ins.show(self._proposal, self.stages, key)
        elif loss.times:
            self._record_copy(target, pair.old, loss.times)
        if later:
            self._compute(key, later)
        self.auditor.add(key, loss.times or stored(target))
        self._progress(
            f"{target.node.name}: kept its old rows{f' for {describe(loss.times)}' if loss.times else ''}"
        )

    def _forget_readers(self, key: str, times: Times) -> None:
        """An earlier apply may have computed readers from rows that are about to change."""
        backfill, changed, stale = self._analysis.backfill, {key: times}, {}
        for snapshot in self._analysis.order:
            name, old = snapshot.name, self._analysis.predecessor(snapshot.name)
            if (
                name not in backfill.recipes
                or not snapshot.is_model
                or not snapshot.is_materialized
                or name == key
            ):
                continue
            if self._placement.is_live(snapshot) or (old and old.version == snapshot.version):
                continue
            reads = backfill.spread(backfill.impacts.after.models[name], lambda k: changed.get(k, NEVER))
            computed = stored(snapshot) - (self._analysis.copied(snapshot, old) if old else NEVER)
            if found := replayable(self._analysis, snapshot, reads & computed):
                changed[name] = stale[name] = found
                self._redo[name] = self._redo.get(name, NEVER) | found
        self._forget(stale)

    def _forget(self, stale: dict[str, Times]) -> None:
        stale = {key: times for key, times in stale.items() if times}
        if stale:
            self._analysis.log.remove({self.tables[key]: times for key, times in stale.items()})
            self.stages.state_sync.refresh_snapshot_intervals([self.tables[key] for key in stale])
