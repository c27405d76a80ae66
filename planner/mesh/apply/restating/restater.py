"""Builds a restatement in stand-ins. Each table is compared with the stored one before its readers start."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from sqlglot import exp
from sqlmesh.core.snapshot import Snapshot

from planner.analysis.backfill import Work
from planner.analysis.backfill.restatement import TableRead
from planner.domain.errors import RefusedError
from planner.domain.release_span import Replaced
from planner.domain.times import ALWAYS, NEVER, Times
from planner.domain.verdicts import Settlement
from planner.mesh.apply.auditing import Auditor
from planner.mesh.apply.bookkeeping import Bookkeeping
from planner.mesh.apply.computing import Computation, batches_at_once
from planner.mesh.apply.copying import overwrite_intervals
from planner.mesh.apply.effort import Effort
from planner.mesh.apply.history.guard import HistoryGuard
from planner.mesh.apply.history.keeping import put_back
from planner.mesh.apply.history.replay import Replay
from planner.mesh.apply.history.search import Loss
from planner.mesh.apply.history.table_pair import OldAndNew
from planner.mesh.apply.old_rows import old_rows
from planner.mesh.apply.restating.differences import TableChange, change_of
from planner.mesh.apply.restating.python_reads import reads_by_name
from planner.mesh.apply.stages import Stages
from planner.mesh.apply.stand_ins import StandIn, StandIns
from planner.mesh.apply.workers import Steps
from planner.mesh.plan.batch_edges import rendered_for, safe_run
from planner.mesh.plan.restating import ProposedRestatement
from planner.mesh.plan.stored_audits import audits_name
from planner.mesh.project.console import describe
from planner.mesh.project.errors import tolerated
from planner.mesh.state.stored_table import StoredTable
from planner.mesh.state.tables import stored


class Restater:
    """The builder of a restatement. A table that comes out the same is read as it is stored."""

    def __init__(
        self,
        proposal: ProposedRestatement,
        stages: Stages,
        stand_ins: StandIns,
        guard: HistoryGuard,
        auditor: Auditor,
        effort: Effort,
    ) -> None:
        self._proposal, self._analysis, self.stages = proposal, proposal.analysis, stages
        self._stand_ins, self._guard, self.auditor, self._effort = stand_ins, guard, auditor, effort
        self._progress = proposal.analysis.project.listener.progress
        self.tables = dict(proposal.analysis.snapshots)
        """For each model, the snapshot whose table shows what the promotion would serve."""
        self.held_back: dict[str, Times] = {}
        """It stays empty, since a signal that is not ready stops a restatement at once."""
        self.changes: dict[str, TableChange] = {}
        """The tables that have come out different, parents first."""
        self.reading: dict[str, Times] = {}
        """For each table, the intervals that read a change, whether or not it holds them."""
        self.kept: dict[str, Times] = {}
        """Where someone chose to keep old rows. Always, for a table that is not cut by time."""
        self._differing: set[str] = set()
        """The tables in `changes`, and the views on them."""
        self._computing: dict[str, tuple[Computation, Times]] = {}

    def run(self) -> None:
        scope, stages = self._proposal.scope, self.stages
        reached = [s for s in self._analysis.order if s.name in self._proposal.placement.missing]
        # Signals are told that this is a restatement.
        restated = {key: (times.start, times.end) for key, times in self._proposal.repaired.items()}
        stages.plan = stages.plan.copy(update={"restatements": restated})
        if self._proposal.earlier.was_interrupted:
            self._stand_ins.drop_left_over(self._proposal, stages, reached)
        stages.workers.run(
            {snapshot.name: self._steps(snapshot) for snapshot in reached},
            after={snapshot.name: [parent.name for parent in snapshot.parents] for snapshot in reached},
        )
        if not self._proposal.plan.is_dev:
            Bookkeeping(self._proposal).checked(self._guard.take_checks())
        for key, times in self._proposal.repaired.items():
            if self._analysis.snapshots[key].is_materialized and key not in scope.asked:
                self._effort.spared[key] = times - self.covered(key)

    def covered(self, key: str) -> Times:
        """The intervals of a table that were computed or restored aside."""
        stand_in = self._stand_ins.by_key.get(key)
        return stand_in.times if stand_in else NEVER

    def _steps(self, snapshot: Snapshot) -> Steps:
        lanes = batches_at_once(snapshot, self.stages.workers.count)
        start, compute, finish = (
            partial(step, snapshot) for step in (self._start, self._compute, self._finish)
        )
        return [[start], [compute] * lanes, [finish]]

    def _start(self, snapshot: Snapshot) -> None:
        key, scope = snapshot.name, self._proposal.scope
        if key in scope.views:
            self._start_view(snapshot)
            return
        self.reading[key] = scope.reading(key, self._changed)
        copies, times = self._work(snapshot)
        if not (times or copies):
            self._audit_against_others(snapshot)
            return
        if times:
            self._refuse_reads_by_name(snapshot)
        restored = Times.union(each.times for each in copies)
        with self._effort.timed("copying"), self.stages.session(snapshot, self.tables):
            self._stand_ins.prepare(self._proposal, self.stages, key, times | restored, self.tables)
            for each in copies:
                self._restore(self._stand_ins.by_key[key], each)
        self._prepare_batches(key, times)

    def _refuse_reads_by_name(self, snapshot: Snapshot) -> None:
        """Such a read would get the stored rows, where SQLMesh has restated them in place by then."""
        for parent in (
            self._analysis.snapshots[p.name] for p in snapshot.parents if p.name in self._differing
        ):
            if reads_by_name(snapshot.model, parent.model):
                raise RefusedError(
                    f"{snapshot.node.name} reads {parent.node.name} by that name, so it would not see the "
                    f'restated rows. Have it read context.resolve_table("{parent.node.name}") and apply '
                    "that, or use `sqlmesh plan --restate-model`."
                )

    def _start_view(self, snapshot: Snapshot) -> None:
        key, scope = snapshot.name, self._proposal.scope
        if any(parent.name in self._differing for parent in snapshot.parents):
            self._differing.add(key)
            if snapshot.is_view:
                self._stand_ins.prepare(self._proposal, self.stages, key, NEVER, self.tables)
                self._prepare_batches(key, NEVER)
        if not snapshot.is_embedded and (key in self._differing or key in scope.unstored):
            self.auditor.add(key, scope.stock.get(key, NEVER) & stored(snapshot))

    def _work(self, snapshot: Snapshot) -> tuple[Sequence[Replaced], Times]:
        """The copies that a rollback takes rows from, and the intervals to compute."""
        key, proposal = snapshot.name, self._proposal
        bound, copies = proposal.repaired[key], proposal.restores.get(key, [])
        needed, unfinished = (
            proposal.scope.needed(key, self._changed) & bound,
            proposal.unfinished.get(key, NEVER),
        )
        if not snapshot.is_incremental_by_time_range:
            # The rows that a later restatement replaced may have been made from those of an earlier one.
            if copies and (copies[0].is_earliest or not needed):
                return copies, bound - copies[0].times
            return (), bound if needed or unfinished else NEVER
        needed -= Times.union(each.times for each in copies if each.is_earliest)
        needed |= unfinished - Times.union(each.times for each in copies)
        times = safe_run(rendered_for(snapshot, self.tables), needed, bound)
        return [replace(each, times=each.times - times) for each in copies if each.times - times], times

    def _changed(self, key: str, read: TableRead) -> Times:
        if self._analysis.options.cutoff:
            return self.changes.get(key, TableChange()).of(read)
        times = self.covered(key)
        return times if self._analysis.snapshots[key].is_incremental_by_time_range else times and ALWAYS

    def _prepare_batches(self, key: str, times: Times) -> None:
        self.stages.check_lock()
        table = self.tables[key] = self._stand_ins.by_key[key].table
        computation, done = (
            Computation(self.stages, table, self.tables, self._proposal.index),
            self._effort.done,
        )
        ran = {parent.name: done[parent.name].run for parent in table.parents if parent.name in done}
        with self._effort.timed("computing"):
            has_table = self.stages.adapter(table).table_exists(table.table_name())
            if held := times - computation.prepare(times, ran, has_table):
                raise RefusedError(
                    f"A signal holds back {describe(held)} of {table.node.name}, which must be restated. "
                    "Wait for the signal, or choose other dates."
                )
        self._computing[key] = computation, times

    def _compute(self, snapshot: Snapshot) -> None:
        if snapshot.name in self._computing:
            with self._effort.timed("computing"):
                self._computing[snapshot.name][0].run()

    def _show(self, key: str) -> None:
        """From now on the model's readers get its stand-in."""
        if key in self._computing:
            computation, times = self._computing.pop(key)
            computation.finish()
            self._effort.note(key, Work(run=times))
            self.tables[key] = self._stand_ins.show(self._proposal, self.stages, key)

    def _restore(self, stand_in: StandIn, copy: Replaced) -> None:
        adapter, table = self.stages.adapter(stand_in.real), stand_in.table
        kept = StoredTable(adapter, exp.to_table(copy.kept_in or ""))
        if table.is_incremental_by_time_range:
            rows = old_rows(kept, adapter.columns(table.table_name()), None)
            overwrite_intervals(adapter, table, rows, copy.times)
        else:
            adapter.drop_table(table.table_name())
            adapter.ctas(table.table_name(), kept.rows(list(kept.types)))
        self.stages.record(table, copy.times)
        stand_in.restored |= copy.times
        self._effort.note(table.name, Work(copy=copy.times))

    def _audit_against_others(self, snapshot: Snapshot) -> None:
        """A table that stays as it is can still fail an audit that reads a changed one."""
        if any(audits_name(snapshot, self._analysis.snapshots[key]) for key in self._differing):
            self.auditor.add(snapshot.name, self._proposal.repaired[snapshot.name])

    def _finish(self, snapshot: Snapshot) -> None:
        key = snapshot.name
        self._show(key)
        if key not in self._proposal.repaired or not (stand_in := self._stand_ins.by_key.get(key)):
            return
        with self.stages.session(snapshot, self.tables):
            change = self._compare(stand_in)
            if change.times and snapshot.is_materialized and self._keeps_old_rows(stand_in):
                change = self._compare(stand_in)
        if change.obstacle:
            self._effort.warnings.append(
                f"{snapshot.node.name} could not be compared in full, so all that was computed for it "
                f"counts as changed: {change.obstacle}."
            )
        if change.times:
            self.changes[key] = change
            self._differing.add(key)
        else:
            self.tables[key] = snapshot
        if snapshot.is_materialized:
            is_dated = change.times and snapshot.is_incremental_by_time_range
            when = f" for {describe(change.times)}" if is_dated else ""
            self._progress(f"{snapshot.node.name}: {f'differs{when}' if change.times else 'is the same'}")

    def _compare(self, stand_in: StandIn) -> TableChange:
        real = stand_in.real
        times = stand_in.times if real.is_incremental_by_time_range else ALWAYS
        if not real.is_materialized:
            return TableChange(times)
        old = replace(StoredTable.of(self.stages.adapter(real), real), confused=self.stages.confused(real))
        new = old.named(exp.to_table(stand_in.table.table_name()))
        with self._effort.timed("comparing"), tolerated(f"compare {real.name}"):
            return change_of(old, new, times, self._proposal.scope.reads_of(real.name))
        return TableChange(times, obstacle="the engine rejected the comparison")

    def _keeps_old_rows(self, stand_in: StandIn) -> bool:
        """Look for lost history in what was computed. True if old rows were put back for that."""
        key, computed = stand_in.real.name, stand_in.times - stand_in.restored
        if not computed:
            return False
        pair = OldAndNew(self._proposal, self.stages, key, replace(stand_in, times=computed))
        with self._effort.timed("checking"), self._replays(key) as replays:
            loss, settled = self._guard.find_loss(pair, replays) or (None, None)
            if loss and settled is Settlement.KEPT:
                self._keep(pair, loss)
        return settled is Settlement.KEPT

    def _keep(self, pair: OldAndNew, loss: Loss) -> None:
        key, stand_in = pair.key, self._stand_ins.by_key[pair.key]
        table, self.kept[key] = stand_in.table, loss.times or ALWAYS
        with self._effort.timed("copying"):
            put_back(pair, loss, table, None)
        # What a model that reads itself computed after the gap has built on the gap.
        if table.depends_on_self and (later := (stand_in.times & loss.times.onward()) - loss.times):
            self._prepare_batches(key, later)
            self._compute(table)
            self._show(key)
        self.auditor.add(key, loss.times or stored(table))

    @contextmanager
    def _replays(self, key: str) -> Iterator[list[Replay]]:
        """A rollback explains the rows that it takes away. A corrected parent explains no loss."""
        if self._proposal.restores:
            with self._guard.replays(key) as replays:
                yield replays
            return
        replay = Replay(self.stages, dict(self.tables), f"replay for {key}")
        try:
            yield [replay]
        finally:
            replay.drop()
