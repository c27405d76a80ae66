"""Runs the analysis over the difference that SQLMesh found between a project and an environment."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlmesh.core.context_diff import ContextDiff
from sqlmesh.core.plan.common import is_breaking_kind_change
from sqlmesh.core.snapshot import Snapshot, SnapshotId, start_date
from sqlmesh.utils.date import to_timestamp

from planner.analysis.backfill import Backfill, Options
from planner.analysis.backfill.no_virtual_layer import NoVirtualLayer
from planner.analysis.graph import assess
from planner.domain.model import Model
from planner.domain.records import Provenance
from planner.domain.times import ALWAYS, NEVER, Times
from planner.domain.verdicts import Action
from planner.mesh.compat.private import RESTAMP, Node
from planner.mesh.convert.dbt_jinja import needs_an_engine
from planner.mesh.convert.models import Models, unit_of
from planner.mesh.plan.catalog.catalog_checks import OldTables
from planner.mesh.plan.catalog.listed_columns import ListedColumns
from planner.mesh.plan.catalog.real_columns import RealColumns
from planner.mesh.plan.no_virtual_layer import (
    ProductionTables,
    UnfinishedPromotion,
    fits_since,
    has_only_its_own_rows,
)
from planner.mesh.project.opening import Project
from planner.mesh.state import scratch
from planner.mesh.state.interval_log import IntervalLog
from planner.mesh.state.tables import stored, table_id
from planner.mesh.unseen.changes import UnseenInputs
from planner.store.provenance import Store


@dataclass(frozen=True)
class PlanAnalysis:
    """The analysis of one plan: what changed, which models that reaches, and the recipe for each."""

    project: Project
    records: Store
    options: Options
    diff: ContextDiff
    order: Sequence[Snapshot]
    """Every snapshot of the plan, parents first."""
    unseen: UnseenInputs
    tables: ProductionTables | None = None
    """It is set only where production has no virtual layer."""
    moved: Mapping[str, Times] = field(default_factory=dict)
    """Where recomputed tables are known to have picked up late or corrected rows."""
    equal: Collection[str] = ()
    """The models that share production's table because the data has shown it to be right for them."""
    is_made_again: bool = False
    """Whether an apply that is under way makes the plan, with what its build has found."""
    _starts: dict[str, datetime] = field(default_factory=dict)

    @cached_property
    def snapshots(self) -> dict[str, Snapshot]:
        return {snapshot.name: snapshot for snapshot in self.order}

    @cached_property
    def backfill(self) -> Backfill:
        changed = self._changed
        old = self._old_models
        removed = [key for key in self._replaced if key not in self.snapshots]
        self.listing.read_ahead(
            self._replaced[s.name] for s in changed if s.name in self._replaced and not s.is_metadata
        )
        impacts = assess(old, self._new_models, [s.name for s in changed], removed, self.listing)
        in_place = {s.name for s in changed if self.changes_in_place(s)}
        kept = {s.name for s in changed if s.is_metadata}
        data = OldTables(self.project.context, self.listing, self.old_snapshots, self._computed)
        moved = {key: times for key, times in self.moved.items() if key in impacts.by_key}
        return Backfill(impacts, self.options, in_place, kept, data, self.no_virtual_layer, moved, self.equal)

    @cached_property
    def old_snapshots(self) -> dict[str, Snapshot]:
        """The snapshots of the environment that the plan is compared with."""
        kept = {key: s for key, s in self.snapshots.items() if s.snapshot_id not in self.diff.added}
        return kept | self._replaced

    @cached_property
    def listing(self) -> RealColumns:
        return RealColumns(self.project.context, self.old_snapshots, self.snapshots)

    @cached_property
    def afresh(self) -> set[str]:
        """With no virtual layer: the views, and the tables that are built aside to replace old ones."""
        found = set()
        for snapshot in self.order if self.tables else ():
            # One that production has and is still paused was left by an interrupted apply.
            is_changed = snapshot.name in self.backfill.recipes or snapshot.is_paused
            if not (is_changed and snapshot.is_model and self.tables and self.tables.has_no_view(snapshot)):
                continue
            action = self.action(snapshot)
            is_whole = action.builds_a_table if action else self.tables.may_replace(snapshot)
            is_whole |= snapshot.name in self.unfinished.staged
            if not snapshot.is_symbolic and (
                snapshot.is_view or is_whole or (snapshot.is_seed and not snapshot.intervals)
            ):
                found.add(snapshot.name)
        return found

    def action(self, snapshot: Snapshot) -> Action | None:
        """None where an interrupted apply leaves it open which code wrote the table."""
        if snapshot.name in self.unfinished.in_place:
            return Action.REUSE
        recipe, old = self.backfill.recipes.get(snapshot.name), self.predecessor(snapshot.name)
        is_interrupted = self.diff.is_unfinalized_environment and old is not None and old.is_paused
        return None if recipe is None or (recipe.action is Action.REUSE and is_interrupted) else recipe.action

    @cached_property
    def no_virtual_layer(self) -> NoVirtualLayer:
        if self.tables is None:
            return NoVirtualLayer()
        return self.tables.limits(self.diff, self._changed, self.fits_its_code)

    def fits_its_code(self, key: str) -> bool:
        """With no virtual layer: whether the old snapshot's code accounts for all rows of its table."""
        old = self.old_snapshots[key]
        if self.project.context.is_offline or old.virtual_environment_mode.is_full:
            return True
        if self.diff.is_unfinalized_environment:
            return key in self.unfinished.in_place and bool(fits_since(self.records, key, old.identifier))
        return has_only_its_own_rows(old, self.log, self.records)

    @cached_property
    def unfinished(self) -> UnfinishedPromotion:
        return self.tables.unfinished(self.diff, self.records) if self.tables else UnfinishedPromotion()

    def new_table(self, snapshot: Snapshot) -> Snapshot:
        """Where its new rows go. With no virtual layer that is a stand-in: its own table is the old one."""
        is_staged = snapshot.virtual_environment_mode.is_dev_only
        return scratch.twin(snapshot, scratch.STAGED) if is_staged else snapshot

    @cached_property
    def _changed(self) -> list[Snapshot]:
        return [s for s in self.order if s.name in self._replaced or s.snapshot_id in self.diff.added]

    def predecessor(self, key: str) -> Snapshot | None:
        """The snapshot that a changed model replaces, under its own name or an older one."""
        impact = self.backfill.impacts.by_key.get(key)
        return self._replaced.get(impact.old.key) if impact and impact.old else None

    def copied(self, snapshot: Snapshot, old: Snapshot) -> Times:
        """The intervals of the snapshot's new table that were copied from the old one's."""
        provenance = self.provenance(self.new_table(snapshot))
        return self.still_copied(snapshot) if provenance.carried_from == table_id(old) else NEVER

    def still_copied(self, snapshot: Snapshot) -> Times:
        """The copies in its new table that no run or restatement by stock SQLMesh has written over."""
        table = self.new_table(snapshot)
        provenance = self.provenance(table)
        if table is not snapshot or not provenance.carried:
            # SQLMesh does not know of a stand-in.
            return provenance.carried
        writes = self.log.writes(table_id(table), provenance.carried_at)
        if writes and not snapshot.is_incremental:
            return NEVER
        return provenance.carried - Times.union(write.times for write in writes)

    def never_computed(self, snapshot: Snapshot) -> Times:
        """The intervals that the snapshot's table has copied, or took over from another version."""
        provenance = self.provenance(snapshot)
        return provenance.carried | provenance.reused

    def earlier_copies(self, snapshot: Snapshot) -> Times:
        """What a changed model's new table already has without computing it, and may have to compute yet.

        A rollback repairs the tables that it returns to, and with no virtual layer each apply builds anew.
        """
        if self.tables or self.project.context.restored is not None:
            return NEVER
        if snapshot.name not in self.backfill.recipes or self.changes_in_place(snapshot):
            return NEVER
        kept = ALWAYS if snapshot.disable_restatement else self.provenance(snapshot).kept
        return self.never_computed(snapshot) - kept

    def provenance(self, snapshot: Snapshot) -> Provenance:
        return self.records.provenance.get(table_id(snapshot), Provenance())

    def unfilled(self, snapshot: Snapshot) -> Times:
        """The intervals that the snapshot's table has on record only through `--empty-backfill`."""
        times, holds = self.provenance(snapshot).unfilled, stored(snapshot)
        if not snapshot.is_incremental:
            # Each run fills such a table whole.
            return times & holds if holds.end <= times.end else NEVER
        # Outside production, a later run may have built on the missing rows, here or in a parent.
        return (times.onward() if times and snapshot.is_paused else times) & holds

    def first_moment(self, snapshot: Snapshot) -> int:
        """Where SQLMesh starts a model's history; one with no `start` has its parents'."""
        return to_timestamp(start_date(snapshot, self.diff.snapshots, self._starts))

    @cached_property
    def log(self) -> IntervalLog:
        return IntervalLog(self.project.context.state_sync)

    @cached_property
    def _replaced(self) -> dict[str, Snapshot]:
        state = self.project.context.state_sync
        removed = state.get_snapshots(self.diff.removed_snapshots) if self.diff.removed_snapshots else {}
        modified = {key: old for key, (_, old) in self.diff.modified_snapshots.items()}
        return {**{s.name: s for s in removed.values()}, **modified}

    @cached_property
    def _old_models(self) -> Mapping[str, Model]:
        added = {s_id.name for s_id in self.diff.added}
        known_before = {**{key: None for key in self.snapshots if key not in added}, **self._replaced}
        return Models(known_before, self._old_model)

    @cached_property
    def _listed(self) -> ListedColumns:
        return ListedColumns(self._old_models, self.written, self.listing)

    @cached_property
    def _new_models(self) -> Mapping[str, Model]:
        changed = {snapshot.name for snapshot in self._changed}

        def new_model(key: str) -> Model:
            model = self.written[key]
            if key not in changed:
                return model
            if key in self._replaced and needs_an_engine(self.snapshots[key].node):
                model = self._listed.with_drift(model)
            return self.unseen.with_changes(model, self._replaced.get(key))

        return Models(self.snapshots, new_model)

    @cached_property
    def written(self) -> Mapping[str, Model]:
        """The new models as their files give them, without the inputs that only the planner sees."""

        def written(key: str) -> Model:
            node = self._as_written(self.snapshots[key], is_new=True)
            model = self.project.to_model(node, from_files=True, columns_of=self._listed.after)
            return self.listing.confirmed(model)

        return Models(self.snapshots, written)

    def _old_model(self, key: str) -> Model:
        old, new = self._replaced.get(key), self.snapshots.get(key)
        if old is None:
            return self._new_models[key]
        # A forward-only change that production has not taken yet never wrote to the table that it names.
        holds = NEVER if old.is_paused_forward_only else stored(old)
        gaps = NEVER
        if holds and new and old.is_incremental:
            start = max(self.first_moment(new), to_timestamp(old.node.start) if old.node.start else 0)
            gaps = Times.between(unit_of(old.node).floor(start), holds.end) - holds
        if (unfilled := holds & self.unfilled(old)) and not (new and new.version == old.version):
            # SQLMesh would compute a new table here, so the old one must not stand in for it.
            holds, gaps = NEVER, gaps | unfilled
        if new and _renders_alike(old, new):
            same = self.written[key]
            return replace(same, stored=holds, gaps=gaps, load_logic=lambda: same.logic)
        node = self._as_written(old, is_new=False)
        model = self.project.to_model(node, stored=holds, gaps=gaps, columns_of=self._listed.before)
        return self.listing.confirmed_before(model)

    def _as_written(self, snapshot: Snapshot, *, is_new: bool) -> Node:
        """With the user's own stamp, where SQLMesh has put one of its own in that place."""
        node = self.unseen.as_written(snapshot, is_new=is_new)
        written = self.project.context.models.get(snapshot.name)
        if not (written and written.stamp and (node.stamp or "").startswith(RESTAMP)):
            return node
        first = SnapshotId(name=snapshot.name, identifier=(node.stamp or "").removeprefix(RESTAMP))
        found = None if is_new else self.project.context.state_sync.get_snapshots([first]).get(first)
        return node.copy(update={"stamp": found.node.stamp if found else written.stamp})

    def changes_in_place(self, snapshot: Snapshot) -> bool:
        old = self.diff.modified_snapshots.get(snapshot.name, (None, None))[1]
        if old is None or not snapshot.is_model or snapshot.is_seed or is_breaking_kind_change(old, snapshot):
            return False
        if self.tables and self.tables.may_replace(snapshot):
            return False
        if self.project.context.restored is not None:
            return snapshot.version == old.version
        is_pinned = bool(snapshot.model.physical_version) and snapshot.model.physical_version == old.version
        is_new = snapshot.snapshot_id in self.diff.new_snapshots
        return snapshot.is_forward_only or is_pinned or (is_new and snapshot.model.forward_only)

    def _computed(self, key: str) -> Times:
        snapshot, old = self.snapshots[key], self._replaced.get(key)
        if snapshot.snapshot_id in self.diff.new_snapshots:
            # Another snapshot, with other metadata, may have filled the table that this one will get.
            snapshot = snapshot.copy(update={"version": snapshot.fingerprint.to_version()})
            if not self.log.knows(table_id(snapshot)):
                return NEVER
            self.project.context.state_sync.refresh_snapshot_intervals([snapshot])
        provenance = self.provenance(snapshot)
        source = self._replaced.get(provenance.carried_from.model) if provenance.carried_from else None
        if old and table_id(old) == table_id(snapshot):
            return NEVER
        return stored(snapshot) - (self.copied(snapshot, source) if source else NEVER)


def _renders_alike(old: Snapshot, new: Snapshot) -> bool:
    was, now = old.fingerprint, new.fingerprint
    if was.data_hash != now.data_hash or was.metadata_hash != now.metadata_hash or needs_an_engine(new.node):
        return False
    # SQLMesh's hash ignores the order of the parents' columns, which a star does not.
    return not new.is_model or _in_order(old.model.mapping_schema) == _in_order(new.model.mapping_schema)


def _in_order(schema: Mapping[str, Any]) -> object:
    if all(isinstance(value, dict) for value in schema.values()):
        return {name: _in_order(value) for name, value in schema.items()}
    return list(schema.items())
