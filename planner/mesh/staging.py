"""Which tables a plan builds aside and then copies over production's, where that has no view layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from sqlmesh.core.config.common import VirtualEnvironmentMode
from sqlmesh.core.snapshot import Snapshot
from sqlmesh.utils.hashing import hash_data

from planner.backfill import Task
from planner.domain.model import Kind
from planner.domain.times import NEVER, Times
from planner.domain.verdicts import Action
from planner.mesh.analysis import Analysis
from planner.mesh.bound_views import doomed_views
from planner.mesh.models import kind_of
from planner.mesh.production import stored

Missing = Callable[[Mapping[str, Snapshot]], dict[str, Times]]
"""What the plan finds missing, with these snapshots in place of its own."""


class Staged(Snapshot):
    """A snapshot with a versioned table, as it would have behind a view. The state never holds one."""

    @property
    def virtual_environment_mode(self) -> VirtualEnvironmentMode:
        return VirtualEnvironmentMode.FULL


@dataclass(frozen=True)
class Staging:
    analysis: Analysis
    find_missing: Missing

    @cached_property
    def changed(self) -> list[Snapshot]:
        """Parents first. One that production has and is still paused was left by an interrupted apply."""
        recipes = self.analysis.backfill.recipes
        return [
            s
            for s in self.analysis.order
            if s.is_model and not s.is_symbolic and (s.name in recipes or s.is_paused)
        ]

    @cached_property
    def afresh(self) -> dict[str, Snapshot]:
        """For each view, and each table that is computed whole: an empty version of it."""
        return {s.name: _staged(s) for s in self.changed if self._starts_afresh(s)}

    @cached_property
    def staged(self) -> dict[str, Snapshot]:
        """A table that the engine or a materialization manages cannot be copied."""
        return {key: s for key, s in self.afresh.items() if kind_of(s.node) is not Kind.OTHER}

    @cached_property
    def altered(self) -> set[str]:
        """The tables that are changed where they are, which has to wait for the promotion."""
        return {
            s.name
            for s in self.changed
            if s.name not in self.staged and (s.name in self.afresh or self._action(s) is not Action.REUSE)
        }

    @cached_property
    def late(self) -> set[str]:
        late = set(self.altered)
        for snapshot in self.analysis.order:
            if any(parent.name in late for parent in snapshot.parents):
                late.add(snapshot.name)
        return late

    @cached_property
    def due(self) -> dict[str, Times]:
        """What SQLMesh alone would run."""
        return self.find_missing({})

    @cached_property
    def missing(self) -> dict[str, Times]:
        found = self.find_missing(self.afresh)
        return {key: times for key, times in found.items() if key not in self.analysis.unviewed.adopted}

    def described(self, snapshot: Snapshot, task: Task) -> Task:
        key, old = snapshot.name, self.analysis.predecessor(snapshot.name)
        lost = NEVER
        if old and key in self.afresh and snapshot.is_incremental and task.missing:
            lost = stored(old) & Times.between(0, task.missing.start)
        return replace(
            task,
            stock=self.due.get(key, NEVER),
            stock_keeps_table=task.stock_keeps_table and not snapshot.is_seed,
            lost=lost,
            is_built=False,
            runs_after_promotion=key in self.late and key not in self.staged,
        )

    @cached_property
    def warnings(self) -> list[str]:
        found = []
        overwritten = (s for s in self.staged.values() if s.is_materialized)
        if any((old := self.analysis.predecessor(s.name)) and old.name == s.name for s in overwritten):
            found.append(
                "Production has no view layer (virtual_environment_mode: dev_only), so derive, patch and "
                "cutoff are not used. A rebuilt table replaces the old one, and no copy of that is kept."
            )
        if kept := [s.node.name for s in self.changed if self._keeps_history(s)]:
            found.append(
                f"The stored rows of {', '.join(kept)} are not computed with this code. "
                "To replace them for good, pass --rebuild-model."
            )
        return [*found, *doomed_views(self.analysis, self.staged.values())]

    def _keeps_history(self, snapshot: Snapshot) -> bool:
        is_irreplaceable = snapshot.name in self.analysis.unviewed.irreplaceable
        return is_irreplaceable and self._action(snapshot) is Action.FORWARD_ONLY

    def _action(self, snapshot: Snapshot) -> Action | None:
        """None where an interrupted apply leaves it open which code wrote the table."""
        recipe, old = (
            self.analysis.backfill.recipes.get(snapshot.name),
            self.analysis.predecessor(snapshot.name),
        )
        is_open = recipe is None or (recipe.action is Action.REUSE and old is not None and old.is_paused)
        return None if recipe is None or is_open else recipe.action

    def _starts_afresh(self, snapshot: Snapshot) -> bool:
        tables, action = self.analysis.tables, self._action(snapshot)
        if tables is None or not tables.has_no_view(snapshot):
            return False
        if snapshot.is_view or action is Action.REBUILD or (snapshot.is_seed and not snapshot.intervals):
            return True
        return action is None and tables.may_replace(snapshot)


def _staged(snapshot: Snapshot) -> Snapshot:
    version = hash_data([snapshot.identifier, "staged"])
    fresh = {"intervals": [], "dev_intervals": [], "pending_restatement_intervals": [], "forward_only": False}
    fields = {name: getattr(snapshot, name) for name in Snapshot.model_fields}
    return Staged.model_construct(**{**fields, **fresh, "version": version, "dev_version_": version})
