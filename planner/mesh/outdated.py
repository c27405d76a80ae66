"""Finds the intervals that an earlier apply built and that can no longer be believed.

Only tables outside production are looked at. Three things outdate them:

- Production was restated. SQLMesh then clears other versions only by name, and only in live environments.
- A parent gains earlier intervals, which it lacked when its child read it.
- `sqlmesh run` in a dev environment wrote a reused parent's new days to a side table that its
  children do not read.
"""

from __future__ import annotations

from collections.abc import Mapping

from sqlmesh.core.snapshot import Snapshot

from planner.domain.records import TableId, Watch
from planner.domain.times import ALWAYS, NEVER, Times
from planner.mesh.analysis import Analysis
from planner.mesh.production import Production, stored, table_id


def outdated(analysis: Analysis, production: Production, missing: Mapping[str, Times]) -> dict[str, Times]:
    restatements = _Restatements(analysis, production)
    to_production = analysis.diff.environment == "prod"
    changes: dict[str, Times] = {}
    unread: dict[str, Times] = {}
    below_change: set[str] = set()
    found = {}
    for snapshot in analysis.order:
        if not snapshot.is_model or snapshot.is_seed or snapshot.is_external:
            continue
        key, holds, parents = snapshot.name, stored(snapshot), [parent.name for parent in snapshot.parents]
        is_live = production.has_table_of(snapshot)
        if any(parent in changes or parent in below_change for parent in parents):
            below_change.add(key)
        same_days = NEVER if is_live else Times.union(unread.get(parent, NEVER) for parent in parents)
        if not is_live:
            same_days |= restatements.of(snapshot)
        stale = NEVER
        if holds and not is_live and snapshot.is_materialized:
            model = analysis.backfill.impacts.after.models[key]
            stale = same_days | (analysis.backfill.spread(model, changes) if key in below_change else NEVER)
            stale = _replayable(snapshot, stale.aligned(model.unit) & holds)
            if stale:
                found[key] = stale
        if (
            to_production
            and snapshot.is_paused
            and snapshot.is_indirect_non_breaking
            and not snapshot.is_forward_only
        ):
            same_days |= Times.of(snapshot.dev_intervals)
        if same_days:
            unread[key] = same_days
        filled = (
            missing.get(key, NEVER) - Times.between(holds.end, ALWAYS.end)
            if snapshot.is_incremental
            else NEVER
        )
        if change := stale | (filled - holds):
            changes[key] = change
    return found


def _replayable(snapshot: Snapshot, stale: Times) -> Times:
    """What must be forgotten so that SQLMesh computes `stale` again, and rightly."""
    if not stale or (snapshot.disable_restatement and not snapshot.is_incremental_by_time_range):
        return NEVER
    if not snapshot.is_incremental_by_time_range:
        return stored(snapshot)
    return stale.onward() & stored(snapshot) if snapshot.depends_on_self else stale


class _Restatements:
    def __init__(self, analysis: Analysis, production: Production) -> None:
        self._analysis, self._production = analysis, production
        self._own_plans: list[str | None] | None = None

    def of(self, snapshot: Snapshot) -> Times:
        """Where production has rewritten what the snapshot's table rests on, since that was last checked."""
        provenance = self._analysis.records.provenance().get(table_id(snapshot))
        if provenance is None or (watch := provenance.watch) is None:
            return NEVER
        production, counterpart = self._production, watch.counterpart
        if (
            counterpart
            and production.table(counterpart.model) != counterpart
            and self._saw_other_plans(watch)
        ):
            return ALWAYS
        # A restatement runs down production's graph, so the counterpart answers for its own parents.
        info = production.snapshots.get(counterpart.model) if counterpart else None
        covered = {parent.name for parent in info.parents} if info else set()
        parents = (self._analysis.snapshots.get(p.name) for p in snapshot.parents if p.name not in covered)
        tables = [table_id(parent) for parent in parents if parent and production.has_table_of(parent)]
        return Times.union(
            self._rewritten(table, watch) for table in ([counterpart] if counterpart else []) + tables
        )

    def _rewritten(self, table: TableId, watch: Watch) -> Times:
        rewrites = self._analysis.log.rewrites(table, watch.since)
        snapshot = self._analysis.snapshots.get(table.model)
        model = snapshot.model if snapshot and snapshot.is_model else None
        if self._saw_other_plans(watch) or (model and model.auto_restatement_cron):
            return rewrites.certain | rewrites.possible
        # With no plan since, only a run can have written, and the new table repeats a look-back itself.
        return NEVER if model and model.lookback else rewrites.certain

    def _saw_other_plans(self, watch: Watch) -> bool:
        """Whether stock SQLMesh applied a plan to production since. Every restatement is one."""
        if self._own_plans is None:
            promotions = self._analysis.records.promotions()
            self._own_plans = [plan_id := self._production.plan_id]
            while plan_id and plan_id in promotions and len(self._own_plans) <= len(promotions):
                self._own_plans.append(plan_id := promotions[plan_id])
        return watch.plan_id not in self._own_plans
