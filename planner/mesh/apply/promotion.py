"""Promotes a built and checked plan, so that the environment serves its tables."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import replace

from sqlmesh.core.plan import stages as mesh_stages
from sqlmesh.core.plan.common import is_breaking_kind_change
from sqlmesh.core.snapshot import Snapshot

from planner.analysis.backfill import Work
from planner.domain.errors import PlannerError
from planner.domain.modes import Mode
from planner.domain.times import NEVER, Times
from planner.mesh.apply.bookkeeping import Bookkeeping
from planner.mesh.apply.effort import Effort
from planner.mesh.apply.in_place import written_since
from planner.mesh.apply.publishing import keep_replaced, publish
from planner.mesh.apply.reshaping import Reshaper, rename_columns
from planner.mesh.apply.sharing import refuse_unconfirmed, retire
from planner.mesh.apply.stages import PRODUCTION, Stages
from planner.mesh.apply.stand_ins import StandIn, StandIns
from planner.mesh.compat import private
from planner.mesh.compat.catalog_memory import current_catalog_remembered
from planner.mesh.convert.models import unit_of
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.project.console import describe
from planner.mesh.state.tables import stored


class Promotion:
    """A promotion updates the environment's record, changes the live tables, and switches the views."""

    def __init__(self, proposal: ProposedPlan, stages: Stages, stand_ins: StandIns, effort: Effort) -> None:
        self._proposal, self._analysis, self._placement = proposal, proposal.analysis, proposal.placement
        self._stages, self._stand_ins, self._effort = stages, stand_ins, effort
        self._snapshots, self._progress = self._analysis.snapshots, self._analysis.project.listener.progress
        self._overtaken: dict[str, Times] = {}
        """What a run has written with the old code to the replaced tables, while the apply was building."""
        self.is_recorded = False
        """Whether the environment's record names the new snapshots."""

    def run(self) -> None:
        stages, is_finalized_first = self._stages, self._proposal.plan.ensure_finalized_snapshots
        stages.check_lock()
        refuse_unconfirmed(self._proposal)
        self._progress(f"Promoting {stages.plan.environment.name}")
        self._prepare_live_tables()
        stages.check_lock()
        self._record_environment()
        self._forget_what_is_replaced()
        self._stop_if_stale()
        self._change_live_tables()
        Bookkeeping(self._proposal).published()
        if not is_finalized_first:
            self._unpause()
        self._compute_the_rest()
        if is_finalized_first:
            self._unpause()
        self._switch_views()
        stages.run(mesh_stages.FinalizeEnvironmentStage, mesh_stages.AfterAllStage)
        if not self._proposal.plan.is_dev:
            self._analysis.unseen.after_promotion()

    def _prepare_live_tables(self) -> None:
        """The steps that a retry could not make up for, once the record no longer shows the old code."""
        analysis, stages = self._analysis, self._stages
        for snapshot in self._in_order(self._placement.late):
            key = snapshot.name
            stand_in = self._stand_ins.by_key.get(key) if key in self._placement.published else None
            if key in analysis.unfinished.staged:
                continue
            if key in self._placement.afresh:
                with self._effort.timed("copying"):
                    keep_replaced(
                        analysis, stages, analysis.old_snapshots.get(key, snapshot), self._left(key)
                    )
            elif key in analysis.backfill.recipes and not (stand_in and stand_in.is_whole):
                rename_columns(stages.adapter(snapshot), snapshot, analysis.backfill.impacts.by_key[key])
        # With no interval on record, SQLMesh's next run would replace a table that another tool has built.
        for snapshot in self._in_order(
            () if self._proposal.plan.is_dev else analysis.no_virtual_layer.adopted
        ):
            unit = unit_of(snapshot.node)
            first = unit.floor(analysis.first_moment(snapshot))
            stages.record(
                snapshot, self._proposal.due.get(snapshot.name) or Times.between(unit.floor(first - 1), first)
            )

    def _record_environment(self) -> None:
        books, late = Bookkeeping(self._proposal), self._placement.late
        books.before_promotion()
        books.reusing()
        for key, stand_in in self._stand_ins.by_key.items():
            if key in self._placement.afresh and stand_in.real.is_materialized:
                books.publishing(stand_in.table, stand_in.left, stand_in.since)
        if not self._proposal.plan.is_dev:
            retire(self._proposal)
        (stage,) = self._stages.find(mesh_stages.EnvironmentRecordUpdateStage)
        # SQLMesh deletes the record and inserts it again, in a transaction on every engine but DuckDB.
        is_duckdb = private.state_database(self._stages.state_sync).engine_adapter.dialect == "duckdb"
        with self._analysis.project.state.transaction() if is_duckdb else nullcontext():
            self._stages.run_these(
                [replace(stage, no_gaps_snapshot_names=stage.no_gaps_snapshot_names - late)]
            )
        self.is_recorded = True
        books.after_promotion()
        if not self._proposal.plan.is_dev:
            returned = [snapshot.snapshot_id for snapshot in self._analysis.order if snapshot.unrestorable]
            private.mark_restorable(self._stages.state_sync, returned)

    def _forget_what_is_replaced(self) -> None:
        """Should the apply stop from here on, no rows pass for the new code's that are not."""
        afresh = self._in_order(self._placement.afresh)
        self._stages.state_sync.refresh_snapshot_intervals(afresh)
        wrong = {self._snapshots[key]: times for key, times in self._proposal.repaired.items()}
        self._overtaken = written_since(self._proposal, self._stand_ins)
        for snapshot in afresh:
            right = self._left(snapshot.name) - self._overtaken.get(snapshot.name, NEVER)
            wrong |= {snapshot: times} if (times := stored(snapshot) - right) else {}
        if wrong:
            self._analysis.log.remove(wrong)
            self._stages.state_sync.refresh_snapshot_intervals(list(wrong))

    def _left(self, key: str) -> Times:
        return stand_in.left if (stand_in := self._stand_ins.by_key.get(key)) else NEVER

    def _change_live_tables(self) -> None:
        """Whole tables are replaced first. The others take their new shape, and then their new intervals."""
        stand_ins = [self._stand_ins.by_key[s.name] for s in self._in_order(self._placement.published)]
        tables = [each for each in stand_ins if not each.real.is_view]
        whole = [each for each in tables if each.is_whole]
        models, repair_scope = self._analysis.backfill.impacts.after.models, self._proposal.repair_scope
        reshaper = Reshaper(self._stages.snapshot_evaluator, self._snapshots, models)

        self._publish(whole)
        in_shape = {each.real.name for each in tables if each.is_whole or each.left}
        self._reshape(self._placement.late - in_shape, reshaper)
        self._publish([each for each in tables if not each.is_whole])
        for view in (each for each in stand_ins if each.real.is_view):
            self._stages.record(self._snapshots[view.real.name], stored(view.table))
        if repair_scope and self._proposal.mode is Mode.ROLLBACK:
            banned = {key for key, repair in repair_scope.repairs.items() if repair.is_banned}
            for key in sorted(repair_scope.retyped - banned):
                self._effort.warnings += reshaper.restore_types(self._snapshots[key])

    def _publish(self, stand_ins: list[StandIn]) -> None:
        for stand_in in stand_ins:
            if self._stages.lock.regain():
                self._stop_if_stale()
            with self._effort.timed("copying"):
                publish(self._analysis, self._stages, stand_in)
            is_written = stand_in.is_whole or stand_in.times
            self._progress(f"{stand_in.real.node.name}: {'put in place' if is_written else 'left as it is'}")

    def _reshape(self, keys: Collection[str], reshaper: Reshaper) -> None:
        stages, replaced = self._stages, self._placement.late - set(keys)
        late = [s for s in self._in_order(keys) if s.is_model and not s.is_symbolic]
        if repair_scope := self._proposal.repair_scope:
            for snapshot in late:
                if snapshot.name in repair_scope.reshaped or (snapshot.is_view and not stored(snapshot)):
                    reshaper.reshape(snapshot, repair_scope.dropped.get(snapshot.name, []))
        stages.migrate([s for s in self._to_migrate() if s.name not in replaced], self._snapshots)
        if views := [snapshot for snapshot in late if snapshot.is_view]:
            stages.snapshot_evaluator.create(views, self._proposal.plan.snapshots, PRODUCTION)

    def _to_migrate(self) -> list[Snapshot]:
        """Only a change in place alters a table's columns; grants are applied on the same occasion.

        For any other table, SQLMesh could mistake its own guess at a column's type for a change.
        """
        placement, found = self._placement, []
        offered = (s for stage in self._stages.find(mesh_stages.MigrateSchemasStage) for s in stage.snapshots)
        for snapshot in self._in_order({s.name for s in offered}):
            old = self._analysis.predecessor(snapshot.name)
            if self._proposal.mode is Mode.ROLLBACK:
                # On the way back, SQLMesh would drop a column's values in order to narrow its type.
                is_needed = bool(old and is_breaking_kind_change(old, snapshot))
            elif snapshot.model.grants or (old and old.is_model and old.model.grants):
                is_needed = True
            elif self._proposal.mode is Mode.NO_VIRTUAL_LAYER:
                is_needed = snapshot.name in placement.altered | placement.afresh
            else:
                is_needed = self._proposal.versions.is_left_to_sqlmesh(snapshot)
            found += [snapshot] if is_needed else []
        return found

    def _compute_the_rest(self) -> None:
        """What is due for forward-only models, and for the others that were not computed aside."""
        placement, repaired = self._placement, self._proposal.repaired
        work = dict(self._overtaken)
        for snapshot in self._in_order(placement.late - placement.published):
            key = snapshot.name
            times = placement.missing.get(key, NEVER)
            if placement.is_live(snapshot) and key not in placement.afresh:
                times &= self._stages.still_missing.get(key, NEVER) | repaired.get(key, NEVER)
            work |= {key: times} if times else {}
        if work:
            Bookkeeping(self._proposal).computing(
                {self._snapshots[key]: times for key, times in work.items()}
            )
            with self._effort.timed("computing"):
                self._stages.compute(work, self._snapshots, PRODUCTION)
        for key, times in work.items():
            snapshot = self._snapshots[key]
            # An interval that is still under way runs, and is not recorded.
            self._effort.note(key, Work(run=times if snapshot.allow_partials else times & stored(snapshot)))
        for key, times in repaired.items():
            if left := times - stored(self._snapshots[key]):
                self._effort.warnings.append(
                    f"A signal holds back {describe(left)} of {self._snapshots[key].node.name}. "
                    "Those rows stay wrong until a run computes them."
                )

    def _unpause(self) -> None:
        self._stop_if_stale()
        self._stages.run(mesh_stages.UnpauseStage)

    def _switch_views(self) -> None:
        self._stop_if_stale()
        stages, plan, repair_scope = self._stages, self._proposal.plan, self._proposal.repair_scope
        unchanged = mesh_stages.VirtualLayerUpdateStage(set(), set(), None, dict(plan.snapshots), PRODUCTION)
        stage = next(iter(stages.find(mesh_stages.VirtualLayerUpdateStage)), unchanged)
        # Some engines drop a view along with the table or column that it reads.
        reshaped = self._in_order(repair_scope.reshaped if repair_scope else ())
        again = {s.table_info for s in reshaped if s.virtual_environment_mode.is_full}
        left = self._left_over()
        stage = replace(
            stage,
            # SQLMesh works this out twice, and can then point a view at a table that was never filled.
            deployability_index=self._proposal.index,
            promoted_snapshots=stage.promoted_snapshots | again,
            demoted_snapshots=stage.demoted_snapshots | {snapshot.table_info for snapshot in left.values()},
            demoted_environment_naming_info=stage.demoted_environment_naming_info
            or (plan.environment.naming_info if left else None),
            all_snapshots={s.snapshot_id: s for s in left.values()} | stage.all_snapshots,
        )
        if stage.promoted_snapshots or stage.demoted_snapshots:
            with current_catalog_remembered(stages.snapshot_evaluator.adapters.values()):
                stages.run_these([stage])

    def _left_over(self) -> Mapping[str, Snapshot]:
        """SQLMesh forgets the views that an interrupted promotion had yet to drop."""
        diff = self._analysis.diff
        if self._proposal.plan.is_dev or not diff.is_unfinalized_environment:
            return {}
        gone = [
            info
            for info in diff.previous_finalized_snapshots or ()
            if info.name not in self._snapshots and info.is_model and not info.is_symbolic
        ]
        found = self._stages.state_sync.get_snapshots(
            info for info in gone if info.virtual_environment_mode.is_full
        )
        return {snapshot.name: snapshot for snapshot in found.values()}

    def _stop_if_stale(self) -> None:
        """SQLMesh notices only after it has replaced the other plan's views."""
        self._stages.lock.regain()
        plan = self._stages.plan
        current = self._stages.state_sync.get_environment(plan.environment.name)
        if current and current.plan_id != plan.plan_id:
            self.is_recorded = False
            raise PlannerError(f"Another plan was applied to {current.name} while this one was under way.")

    def _in_order(self, keys: Collection[str]) -> list[Snapshot]:
        return [snapshot for snapshot in self._analysis.order if snapshot.name in keys]
