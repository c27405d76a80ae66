"""Finds the intervals that an earlier apply built and that can no longer be believed.

Only tables outside production are looked at. Six things outdate them:

- Production was restated. SQLMesh then clears other versions only by name, and only in live environments.
- A parent gains earlier intervals, which it lacked when its child read it.
- `sqlmesh run` in a dev environment wrote a reused parent's new days to a side table that its
  children do not read.
- Old rows were kept in them, and production has not taken those. Each apply decides and reports anew.
- They were copied, and a parent has since run, or turns out to have gained or lost rows there.
- `--empty-backfill` recorded them, and the plan would now build on them or take them elsewhere.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from sqlmesh.core.snapshot import Snapshot

from planner.domain.records import TableId, Watch
from planner.domain.times import ALWAYS, MIN_TIME, NEVER, Times
from planner.mesh.convert.models import unit_of
from planner.mesh.plan.analysis import PlanAnalysis
from planner.mesh.plan.batch_edges import rendered_for, safe_run
from planner.mesh.state.deployed import Deployed
from planner.mesh.state.tables import is_computed, stored, table_id


class OutdatedSearch:
    """The search visits a plan's models, parents first, and leaves the outdated ones in `intervals`."""

    def __init__(self, analysis: PlanAnalysis, production: Deployed, missing: Mapping[str, Times]) -> None:
        self._analysis, self._production, self._missing = analysis, production, missing
        self._changes: dict[str, Times] = {}
        """Where a table is about to change. Its readers are outdated wherever they read that."""
        self._same_days: dict[str, Times] = {}
        """Where a model's descendants are outdated on those very intervals, as in a restatement."""
        self._rewrites: dict[tuple[TableId, Watch], Times] = {}
        self.intervals: dict[str, Times] = {}
        for snapshot in analysis.order:
            if snapshot.is_model and not snapshot.is_seed and not snapshot.is_external:
                self._visit(snapshot, missing.get(snapshot.name, NEVER))

    def _visit(self, snapshot: Snapshot, missing: Times) -> None:
        key, holds = snapshot.name, stored(snapshot)
        same_days = stale = NEVER
        if not self._production.has_table_of(snapshot):
            watch = self._analysis.provenance(snapshot).watch
            if watch is None and holds and snapshot.is_materialized:
                # Stock SQLMesh built it, or took it out of production, and recorded no watch.
                since = self._analysis.log.last_write(table_id(snapshot))
                watch = Watch(self._production.table_id(key), since, None)
            same_days = Times.union(self._same_days.get(parent.name, NEVER) for parent in snapshot.parents)
            restated = self._restated(snapshot, watch) if watch else NEVER
            if holds and snapshot.is_materialized:
                stale = replayable(
                    self._analysis, snapshot, same_days | restated | self._reads_of_changes(snapshot, watch)
                )
            elif watch and watch.counterpart is None:
                same_days |= restated
            if key in self._analysis.options.rebuild:
                stale |= replayable(self._analysis, snapshot, self._analysis.never_computed(snapshot))
            stale |= self._stale_copies(snapshot) | self._kept_for_now(snapshot) | self._unfilled(snapshot)
        if stale:
            self.intervals[key] = stale
        is_entering = self._analysis.diff.environment == "prod" and snapshot.is_paused
        if is_entering and snapshot.is_indirect_non_breaking and not snapshot.is_forward_only:
            same_days |= Times.of(snapshot.dev_intervals)
        self._same_days[key] = same_days
        holes = (missing & Times.between(MIN_TIME, holds.end)) - holds if snapshot.is_incremental else NEVER
        if stale or holes:
            self._changes[key] = stale | holes

    def _stale_copies(self, snapshot: Snapshot) -> Times:
        analysis, key = self._analysis, snapshot.name
        if not (copies := analysis.earlier_copies(snapshot)):
            return NEVER
        old = analysis.predecessor(key)
        if old and analysis.copied(snapshot, old) and analysis.backfill.is_behind(key):
            return stored(snapshot)
        return replayable(self._analysis, snapshot, copies & analysis.backfill.reads_moved(key))

    def _unfilled(self, snapshot: Snapshot) -> Times:
        times = self._analysis.unfilled(snapshot)
        return (
            (replayable(self._analysis, snapshot, times) or stored(snapshot))
            if times and self._builds_on_unfilled
            else NEVER
        )

    @cached_property
    def _builds_on_unfilled(self) -> bool:
        """Whether the environment changes, or fills another table. A rollback takes tables as they were."""
        analysis, diff = self._analysis, self._analysis.diff
        due = (s for s in analysis.order if s.name in self._missing and is_computed(s))
        fills = any(not (self._production.has_table_of(s) or analysis.unfilled(s)) for s in due)
        is_changed = diff.has_snapshot_changes or diff.is_new_environment
        return (is_changed or fills) and analysis.project.context.restored is None

    def _kept_for_now(self, snapshot: Snapshot) -> Times:
        provenance = self._analysis.provenance(snapshot)
        is_pending = provenance.is_kept_for_now and snapshot.name in self._analysis.backfill.recipes
        # A plan that is made again belongs to the very apply that has kept them.
        if not (is_pending and provenance.kept) or self._analysis.is_made_again:
            return NEVER
        return replayable(self._analysis, snapshot, provenance.kept) or stored(snapshot)

    def _reads_of_changes(self, snapshot: Snapshot, watch: Watch | None) -> Times:
        def changes(key: str) -> Times:
            parent = self._analysis.snapshots.get(key)
            if watch and parent and self._production.has_table_of(parent):
                return self._changes.get(key, NEVER) | self._rewritten(table_id(parent), watch)
            return self._changes.get(key, NEVER)

        if not self._changes and not (watch and self._analysis.log.latest_write > watch.since):
            return NEVER
        backfill = self._analysis.backfill
        return backfill.spread(backfill.impacts.after.models[snapshot.name], changes)

    def _restated(self, snapshot: Snapshot, watch: Watch) -> Times:
        """Where production restated the model itself, perhaps because its sources were corrected."""
        production, counterpart = self._production, watch.counterpart
        if counterpart is None:
            parents = (self._analysis.snapshots.get(parent.name) for parent in snapshot.parents)
            views = (p for p in parents if p and p.is_view)
            tables = filter(None, (production.table_id(view.name) for view in views))
            return Times.union(self._rewritten(table, watch) for table in tables)
        if production.table_id(counterpart.model) != counterpart and self._saw_other_plans(watch):
            return ALWAYS
        return self._rewritten(counterpart, watch)

    def _rewritten(self, table: TableId, watch: Watch) -> Times:
        if (table, watch) not in self._rewrites:
            rewrites = self._analysis.log.rewrites(table, watch.since)
            snapshot = self._analysis.snapshots.get(table.model)
            model = snapshot.model if snapshot and snapshot.is_model else None
            if self._saw_other_plans(watch) or (model and model.auto_restatement_cron):
                times = rewrites.certain | rewrites.possible
            else:
                # With no plan since, only runs have written, and a new table repeats a look-back itself.
                times = NEVER if model and model.lookback else rewrites.certain
            self._rewrites[table, watch] = times
        return self._rewrites[table, watch]

    def _saw_other_plans(self, watch: Watch) -> bool:
        """Whether stock SQLMesh applied a plan to production since. Every restatement is one."""
        return watch.plan_id not in self._unbroken_plans

    @cached_property
    def _unbroken_plans(self) -> list[str | None]:
        """Production's plan, and those before it that only the planner's own have followed."""
        promotions = self._analysis.records.promotions()
        plans = [plan_id := self._production.plan_id]
        while plan_id and plan_id in promotions and len(plans) <= len(promotions):
            plans.append(plan_id := promotions[plan_id])
        return plans


def replayable(analysis: PlanAnalysis, snapshot: Snapshot, stale: Times) -> Times:
    """What must be forgotten so that SQLMesh computes `stale` again, and rightly."""
    holds = stored(snapshot)
    if not stale & holds:
        return NEVER
    if not snapshot.is_incremental_by_time_range:
        return NEVER if snapshot.disable_restatement else holds
    times = (stale.onward() if snapshot.depends_on_self else stale).aligned(unit_of(snapshot.node)) & holds
    return safe_run(rendered_for(snapshot, analysis.snapshots), times, holds)
