"""Turns the intervals that SQLMesh finds missing into each model's task."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlmesh.core.snapshot import DeployabilityIndex, Snapshot

from planner.analysis.backfill import Task, Work, split
from planner.domain.times import MIN_TIME, NEVER, Times
from planner.mesh.convert.models import unit_of
from planner.mesh.plan.analysis import PlanAnalysis
from planner.mesh.plan.batch_edges import rendered_for, with_safe_edges
from planner.mesh.state.deployed import Deployed
from planner.mesh.state.tables import is_computed, stored, table_id


@dataclass(frozen=True)
class Schedule:
    """A schedule splits each model's missing intervals into those to compute, to copy and to hold back."""

    analysis: PlanAnalysis
    production: Deployed
    is_dev: bool
    is_narrowed: bool
    """Whether the user asked for less than all of history."""
    trusts_old_tables: bool = True
    """False where other code than their own may have written them, so that nothing may be copied."""

    def writable(self, index: DeployabilityIndex) -> DeployabilityIndex:
        """SQLMesh keeps a dev environment from writing to any reused table. Only production's needs that."""
        for snapshot in self.analysis.order:
            is_borrowed = index.is_representative(snapshot) and not index.is_deployable(snapshot)
            if is_borrowed and not snapshot.is_forward_only and not self.production.has_table_of(snapshot):
                index = index.with_deployable(snapshot)
        return index

    def tasks(
        self, missing: Mapping[str, Times], index: DeployabilityIndex, late: Collection[str] = ()
    ) -> dict[str, Task]:
        """Parents first. A model that lacks nothing has no task. A `late` one can copy only if staged."""
        tasks: dict[str, Task] = {}
        held: dict[str, Times] = {}
        advances: dict[str, int] = {}
        """For a table that gets newer intervals than it had, and for the views on it: where they end."""
        for snapshot in self.analysis.order:
            key, lacks = snapshot.name, missing.get(snapshot.name, NEVER)
            waits = waiting(snapshot, held)
            if (
                self.is_dev
                and snapshot.is_model
                and self.production.has_table_of(snapshot)
                and index.is_representative(snapshot)
            ):
                # A dev environment reads this table as production keeps it, and never writes to it.
                if is_computed(snapshot):
                    waits = lacks
                lacks = lacks if snapshot.is_external else NEVER
            if waits:
                held[key] = waits
            advance = max(
                (advances.get(parent.name, MIN_TIME) for parent in snapshot.parents), default=MIN_TIME
            )
            old = self.analysis.predecessor(key) or snapshot
            is_behind = not snapshot.is_incremental and advance > stored(old).end
            is_staged = key in late and key in self.analysis.afresh and self.analysis.action(snapshot)
            if lacks and ((key in late and not is_staged) or is_behind):
                tasks[key] = Task(lacks - waits, NEVER, Work(lacks - waits), lacks & waits)
            elif lacks:
                table = self.analysis.new_table(snapshot) if is_staged else snapshot
                tasks[key] = self._task(table, lacks - waits, lacks & waits, index)
            if not snapshot.is_materialized:
                advances[key] = advance
            elif not snapshot.is_seed and (lacks - waits).end > stored(old).end > MIN_TIME:
                advances[key] = (lacks - waits).end
        return tasks

    def _task(self, snapshot: Snapshot, missing: Times, held: Times, index: DeployabilityIndex) -> Task:
        recipe = self.analysis.backfill.recipes.get(snapshot.name)
        old = self.analysis.predecessor(snapshot.name)
        if (
            recipe is None
            or old is None
            or not self._can_fill(snapshot, old, index)
            or self.analysis.backfill.projection(snapshot.name) is None
        ):
            return Task(missing, NEVER, Work(missing), held)
        model = self.analysis.backfill.impacts.after.models[snapshot.name]
        settled = _settled(old, missing) - self.analysis.unfilled(old)
        if (
            snapshot.is_incremental_by_time_range
            and not self.is_narrowed
            and snapshot.node.start == old.node.start
        ):
            # With a relative start, or none, SQLMesh asks for less than the old table holds.
            earlier = Times.between(MIN_TIME, (missing | stored(snapshot)).start)
            missing |= (settled & earlier) - recipe.stale.aligned(model.unit)
        work = split(model, missing, settled, recipe.stale)
        work = with_safe_edges(rendered_for(snapshot, self.analysis.snapshots), work, missing)
        return Task(missing, settled, work, held)

    def _can_fill(self, snapshot: Snapshot, old: Snapshot, index: DeployabilityIndex) -> bool:
        if not self.trusts_old_tables:
            return False
        is_live = self.production.has_table_of(snapshot) or table_id(snapshot) == table_id(old)
        return index.is_deployable(snapshot) and not is_live and snapshot.model_gateway == old.model_gateway


def waiting(snapshot: Snapshot, lacking: Mapping[str, Times]) -> Times:
    """The intervals that cannot run while its parents lack these."""
    times = Times.union(lacking[parent.name] for parent in snapshot.parents if parent.name in lacking)
    if not times or not snapshot.is_materialized:
        return times
    return (times.onward() if snapshot.depends_on_past else times).aligned(unit_of(snapshot.node))


def _settled(old: Snapshot, missing: Times) -> Times:
    """What the old table holds, less what its next run would compute again."""
    holds, unit = stored(old), unit_of(old.node)
    end = holds.end
    if missing.end > end:
        for _ in range(old.model.lookback):
            end = unit.floor(end - 1)
    return (holds & Times.between(MIN_TIME, end)) - Times.of(old.pending_restatement_intervals)
