"""A recomputed table, beside the table that it is to replace."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from sqlmesh.core.snapshot import Snapshot

from planner import engines
from planner.analysis.backfill.history import RowCounts, gathers, shrunk
from planner.analysis.backfill.staleness import Drift
from planner.analysis.graph import Impact, ProjectVersion
from planner.domain.model import Kind, Model
from planner.domain.modes import Mode
from planner.domain.records import Provenance
from planner.domain.times import ALWAYS, NEVER, Times
from planner.domain.verdicts import Category
from planner.mesh.apply.old_rows import successors
from planner.mesh.apply.stages import Stages
from planner.mesh.apply.stand_ins import StandIn
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.state.interval_log import IntervalLog
from planner.mesh.state.stored_table import StoredTable
from planner.mesh.state.tables import stored, table_id


@dataclass(frozen=True)
class OldAndNew:
    proposal: ProposedPlan
    stages: Stages
    key: str
    stand_in: StandIn | None
    """Where the new rows wait, for a model whose real table must not change before the promotion."""
    substitute: StoredTable | None = None
    """For a model that becomes embedded, and so has no new table: what its old query gives today."""

    @cached_property
    def old(self) -> Snapshot:
        analysis = self.proposal.analysis
        return analysis.predecessor(self.key) or analysis.snapshots[self.key]

    @property
    def new(self) -> Snapshot:
        return self.stand_in.shown if self.stand_in else self.proposal.analysis.snapshots[self.key]

    @cached_property
    def impact(self) -> Impact:
        """A repair, or a first apply over existing tables, has the same code on both sides."""
        impacts = self.proposal.analysis.backfill.impacts
        if self.has_edit:
            return impacts.by_key[self.key]
        model = impacts.after.models[self.key]
        return Impact(model, model, Category.UNAFFECTED)

    @property
    def has_edit(self) -> bool:
        return self.proposal.analysis.predecessor(self.key) is not None

    @property
    def old_side(self) -> ProjectVersion:
        """The version of the project that has `old_model`."""
        impacts = self.proposal.analysis.backfill.impacts
        return impacts.before if self.has_edit else impacts.after

    @property
    def old_model(self) -> Model:
        assert self.impact.old is not None
        return self.impact.old

    @property
    def is_by_time(self) -> bool:
        return self.old_model.kind is Kind.TIME_RANGE

    @cached_property
    def before(self) -> StoredTable:
        table = StoredTable.of(self.stages.adapter(self.old), self.old)
        return replace(table, confused=self.stages.confused(self.old) | self.stages.confused(self.new))

    @cached_property
    def after(self) -> StoredTable:
        """A table of another kind is cut by the column that continues the old time column."""
        if self.substitute:
            return self.substitute
        table = StoredTable.of(self.stages.adapter(self.new), self.new)
        if table.axis or not self.before.axis:
            return table
        axis = successors(self.before.types, table.types, self.impact).get(self.before.axis)
        return replace(self.before, adapter=table.adapter, name=table.name, axis=axis)

    @cached_property
    def columns(self) -> dict[str, str]:
        """The new name of each old column that continues."""
        return successors(self.before.types, self.after.types, self.impact)

    @cached_property
    def times(self) -> Times:
        """What the old table has and the new one has not copied. Always or never, unless it is by time."""
        analysis, holds = self.proposal.analysis, stored(self.old)
        copied = analysis.copied(analysis.snapshots[self.key], self.old)
        if self.stand_in and self.proposal.placement.is_live(self.stand_in.real) and not copied:
            if not self.before.adapter.table_exists(self.before.name):
                return NEVER
            times = ALWAYS if self.stand_in.is_whole else self.stand_in.times
        elif (recipe := analysis.backfill.recipes.get(self.key)) and recipe.answer and recipe.answer.may_lose:
            times = holds
        else:
            times = holds - copied
        if not self.is_by_time:
            return ALWAYS if times else NEVER
        # A dev environment may be asked for less than all of history.
        is_partial = self.proposal.plan.is_dev and not self.new.is_symbolic
        return (times & stored(self.new) if is_partial else times) - self.impact.history

    @cached_property
    def intact(self) -> Times:
        """The intervals in which an earlier apply found no loss, and that nothing has written to since."""
        old, new = table_id(self.old), table_id(self.new)
        check = self.proposal.analysis.records.provenance.get(new, Provenance()).check
        if check is None or self.stand_in or (check.against, check.identifier) != (old, self.new.identifier):
            return NEVER
        log = IntervalLog(self.stages.state_sync)
        return check.intact - Times.union(
            w.times for table in (old, new) for w in log.writes(table, check.at)
        )

    @cached_property
    def predating(self) -> Times:
        """For a table that is older than production's: the intervals that it has held since before that one.

        No purge since then can have reached them. That holds unless an earlier apply found a loss there.
        Where production's table has copied its rows from a third one, those can be older still.
        """
        analysis = self.proposal.analysis
        check, old = analysis.provenance(self.new).check, analysis.provenance(self.old)
        if self.stand_in or self.new.created_ts >= self.old.created_ts or (check and check.lost):
            return NEVER
        writes = IntervalLog(self.stages.state_sync).writes(table_id(self.new), self.old.created_ts)
        times = stored(self.new) - Times.union(write.times for write in writes)
        is_ancestor = self.proposal.mode is Mode.ROLLBACK or old.carried_from == table_id(self.new)
        return times if is_ancestor else times - old.carried - old.reused - old.kept

    @cached_property
    def computed(self) -> Times:
        """The part of `times` that both tables hold, less what a rollback merely brings back."""
        if not self.is_by_time:
            return self.times
        times = self.times & (stored(self.old) or ALWAYS)
        if self.new.is_incremental_by_time_range:
            times &= stored(self.new)
        past = self.proposal.inputs.past
        if self.stand_in:
            return (times & self.stand_in.times if past else times) - self.stand_in.restored
        if past and self.proposal.mode is Mode.ROLLBACK:
            writes = IntervalLog(self.stages.state_sync).writes(table_id(self.new), past.since)
            return times & Times.union(write.times for write in writes)
        return times

    @cached_property
    def counts(self) -> tuple[RowCounts, RowCounts]:
        """The rows of the old table and of the new one, within `times`."""
        if self.is_by_time and not self.after.axis:
            return self.before.counts(self.times), {}
        return self.before.counts_beside(self.after, self.times)

    def drift(self, *, edit_only: bool = False) -> Drift:
        """Where the plan expects the two tables to differ."""
        repair_scope, backfill = self.proposal.repair_scope, self.proposal.analysis.backfill
        drift = backfill.drift(self.key, edit_only=edit_only) if self.has_edit else Drift()
        if repair_scope is None or (repair := repair_scope.repairs.get(self.key)) is None:
            return drift
        if repair.harm.rows or not repair.harm:
            return Drift(ALWAYS)
        return Drift(drift.rows, {**drift.columns, **dict.fromkeys(repair.harm.columns, ALWAYS)})

    def comparable(self, names: Collection[str]) -> engines.Pairs:
        """Of these new columns, those that can be compared with their old selves."""
        pairs = ((was, now) for was, now in self.columns.items() if now in names)
        return tuple(pair for pair in pairs if self.before.can_compare(self.after, (pair,)))

    def unexplained(self, drift: Drift, names: Collection[str]) -> Times:
        """Where the number of rows, or these new columns, differ although `drift` says that they cannot."""
        unit = self.before.unit
        if not (times := self.computed - drift.rows.aligned(unit)):
            return NEVER
        groups: dict[Times, engines.Pairs] = {NEVER: ()}
        for pair in self.comparable(names):
            if times - (expected := drift.columns.get(pair[1], NEVER).aligned(unit)):
                groups[expected] = (*groups.get(expected, ()), pair)
        if not any(groups.values()) or self.before.adapter is not self.after.adapter:
            old, new = self.counts
            return times & (shrunk(old, new, unit) | shrunk(new, old, unit))
        found = self.before.differences(self.after, list(groups.values()), times)
        return Times.union(differing - expected for expected, differing in zip(groups, found, strict=True))


def holds_history(model: Model) -> bool:
    return model.kind is Kind.TIME_RANGE or gathers(model)
