"""Gives each model the cheapest action that is right."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Final

from sqlglot import exp

from planner.analysis.backfill.derive import DerivedSide, answer, formulas
from planner.analysis.backfill.no_virtual_layer import NoVirtualLayer
from planner.analysis.backfill.probes import Probe
from planner.analysis.backfill.recipe import Options, Projection, Recipe, columns_used
from planner.analysis.backfill.staleness import Staleness, clock_of
from planner.analysis.backfill.stored_data import StoredData
from planner.analysis.changes.settings import Effect, effect_of
from planner.analysis.changes.statements import (
    exports_of,
    exports_other_tables,
    has_side_effects,
    upkeep_changed,
)
from planner.analysis.graph import Impact, Impacts
from planner.analysis.sql import Input, Meaning
from planner.analysis.sql.answers import Answer
from planner.analysis.sql.terms.term import walk
from planner.domain.model import Kind, Model
from planner.domain.phrases import capitalized
from planner.domain.times import ALWAYS, NEVER, Times
from planner.domain.verdicts import Action
from planner.engines.profiles import ENGINES

_TOO_LARGE: Final = "its query is too large to work out which intervals the edit reaches"


class RecipeChoice:
    """Chooses the recipe of each model in one plan, from the impacts of the change.

    `in_place` names the models that SQLMesh changes within their old table (forward-only ones), and
    `kept` the models in which it sees only metadata change.
    `moved` has the intervals in which recomputed tables turned out to differ by more than the edit, and
    `equal` the models whose rows turned out to be those of their old table.
    """

    def __init__(
        self,
        impacts: Impacts,
        options: Options,
        in_place: Collection[str] = (),
        kept: Collection[str] = (),
        data: StoredData | None = None,
        no_virtual_layer: NoVirtualLayer | None = None,
        moved: Mapping[str, Times] | None = None,
        equal: Collection[str] = (),
    ) -> None:
        self.impacts, self.options, self._equal, self._moved = impacts, options, equal, moved or {}
        self._in_place, self._kept, self._data = in_place, kept, data or StoredData()
        refreshed = [key for key in self._moved if not impacts.after.models[key].is_incremental]
        self._of_edit = Staleness(
            impacts, bounded=options.patch, distrusted=options.rebuild, refreshed=refreshed
        )
        self._staleness = self._of_edit.with_moved(moved) if moved else self._of_edit
        self._recipes: dict[str, Recipe] = {}
        self._derived = DerivedSide(impacts, self._recipes, self._staleness)
        self._below_formulas: set[str] = set()
        for impact in impacts:
            model = impact.model
            recipe = self._recipes[model.key] = self._cheapest(impact, no_virtual_layer or NoVirtualLayer())
            if recipe.action.builds_a_table and model.kind.has_table:
                again = recipe.stale | self._data.computed(model.key)
                self._staleness.recomputed[model.key] = again & stored_times(impact)
            if recipe.action is Action.DERIVE or (
                model.kind.is_inlined and model.parents & self._below_formulas
            ):
                self._below_formulas.add(model.key)
            if impact.new is not None:
                # Parents first, so that no later question has to climb the whole graph.
                self._of_edit.drift(impact, None)
                self._staleness.drift(impact, None)

    @property
    def recipes(self) -> Mapping[str, Recipe]:
        return self._recipes

    def differs(self, key: str) -> bool:
        """Whether a model's data can differ, be it only because a parent is computed again."""
        impact = self.impacts.by_key.get(key)
        return impact is not None and (
            not impact.has_same_output or bool(self._staleness.drift(impact, None))
        )

    def _cheapest(self, impact: Impact, limits: NoVirtualLayer) -> Recipe:
        """An export is worth a copy of the table. It is worth a rebuild only if a model may read it back."""
        recipe = limits.revised(impact, self._recipe(impact, may_share=True))
        if recipe.action is not Action.REUSE or not self._has_outdated_export(impact):
            return recipe
        own = limits.revised(impact, self._recipe(impact, may_share=False))
        is_read = any(other.hides_a_change for other in self.impacts)
        return own if own.action is not Action.REBUILD or is_read else recipe

    def _recipe(self, impact: Impact, *, may_share: bool) -> Recipe:
        old, model = impact.old, impact.model
        if impact.is_only_declared:
            action = Action.DROP if impact.new is None else Action.REBUILD
            return Recipe(action, "Only its declaration changes. The source stays as it is.")
        if impact.new is None:
            return Recipe(
                Action.DROP, "It leaves the environment. Its table stays until the janitor's time is up."
            )
        if old is None:
            return Recipe(Action.REBUILD, "It is new.")
        is_same = impact.has_same_output and not self._is_reached(impact)
        if not model.kind.has_table:
            return Recipe(Action.REUSE if is_same else Action.REBUILD, "It holds no data.")
        if model.key in self._in_place and not impact.has_same_output:
            return Recipe(
                Action.FORWARD_ONLY, "The change is forward-only: stored intervals stay as they are."
            )
        if model.key in self._in_place:
            return Recipe(Action.REUSE, "It keeps its table, as a forward-only change does.", stale=NEVER)
        if obstacle := self._needs_a_rebuild(impact):
            return _rebuild(obstacle)
        if model.key in self._equal:
            return Recipe(Action.REUSE, "The data shows that its rows are the same.", stale=NEVER)
        if is_same and may_share and not (impact.edit and upkeep_changed(old, model)):
            is_reusable = self.options.reuse and old.stored != NEVER and model.kind is not Kind.SEED
            if is_reusable and model.key not in self._kept and (mismatch := self._mismatch(impact)):
                return _rebuild(mismatch)
            if is_reusable or model.key in self._kept:
                return Recipe(Action.REUSE, "Its rows are the same for every possible input.", stale=NEVER)
            if not self.options.reuse:
                return _rebuild("reuse is switched off")
        if obstacle := cannot_copy(impact):
            return _rebuild(obstacle)
        recipe = self._from_old_table(impact)
        if model.engine not in ENGINES:
            return self._without_copying(impact, recipe)
        if recipe.projection and self._data.is_behind(impact):
            return _rebuild("its parents have run since its old table was computed")
        if recipe.projection and (mismatch := self._mismatch(impact) or self._lost_collation(impact, recipe)):
            return _rebuild(mismatch)
        return recipe

    def _without_copying(self, impact: Impact, recipe: Recipe) -> Recipe:
        """On an engine that the planner does not know, a table is either kept or computed."""
        if recipe.action is Action.REBUILD:
            return Recipe(recipe.action, recipe.reason)
        is_plain = (
            recipe.projection and not recipe.answer and is_copy(impact, recipe.projection, self.impacts)
        )
        if (
            is_plain
            and recipe.stale
            and recipe.stale.end <= stored_times(impact).start
            and self.options.reuse
        ):
            reason = "It only gains earlier intervals, which are added to its table."
            return Recipe(Action.REUSE, reason, stale=NEVER)
        return _rebuild(f"the planner does not know how to copy or compare tables on {impact.model.engine}")

    def _is_reached(self, impact: Impact) -> bool:
        """Whether it reads anything that differs, if only by random values or a filled gap."""
        if not self._staleness.is_below_drift(impact):
            return False
        meaning = self.impacts.after.meaning(impact.model.key)
        if meaning is None:
            return False
        inputs = meaning.inputs | self._staleness.row_inputs(impact.model, meaning)
        return bool(self._staleness.inherited(impact, None, inputs))

    def _needs_a_rebuild(self, impact: Impact) -> str | None:
        model = impact.model
        if model.key in self.options.rebuild:
            return "a rebuild was asked for"
        if impact.rebuild_reason:
            return impact.rebuild_reason
        for name in impact.edit.settings if impact.edit else ():
            if effect_of(name, model) is Effect.LAYOUT:
                return f"its {name} changed"
        if model.kind is Kind.MATERIALIZED_VIEW and any(self._is_replaced(key) for key in model.parents):
            return "a materialized view is bound to its parents' tables, and one of them is replaced"
        return None

    def _has_outdated_export(self, impact: Impact) -> bool:
        """Whether an export has to run, though the model's rows stay the same."""
        model = impact.model
        if impact.old is None or not (exports := exports_of(model)):
            return False
        is_new = impact.edit is not None and bool(exports.keys() - exports_of(impact.old).keys())
        return is_new or (exports_other_tables(model) and any(map(self.differs, model.parents)))

    def _is_replaced(self, key: str) -> bool:
        recipe = self._recipes.get(key)
        if recipe is None:
            return False
        return recipe.action is not Action.REUSE or (
            self.impacts.by_key[key].model.kind.is_inlined and key not in self._kept
        )

    def _from_old_table(self, impact: Impact) -> Recipe:
        old, model = impact.old, impact.model
        assert old is not None
        before, after = self.impacts.before.meaning(old.key), self.impacts.after.meaning(model.key)
        names = self.impacts.after.columns(model.key)
        if before is None or after is None or names is None:
            return _rebuild("its columns are not known; declare its sources in external_models.yaml")
        follows_a_formula = not impact.history and model.parents & self._below_formulas
        if follows_a_formula and (whole := self._derived.projection(impact)):
            unfilled = self._widened(model, stored_times(impact), self._unfilled(impact, whole))
            return self._labelled(impact, whole, unfilled, unfilled)

        # An edit that is bounded by dates is patched, which costs less than a query over all of history.
        axis = clock_of(model)
        may_answer = self.options.derive and self._staleness.own(impact, axis, ()) == ALWAYS
        if may_answer and (found := answer(impact, self.impacts, before, after)):
            return self._answered(impact, found, before, after)

        derived = formulas(impact, before, after) if self.options.derive else {}
        projection: dict[str, exp.Expr] = {}
        for name in names:
            origin = impact.origin(name)
            if name not in derived and origin is None:
                return _rebuild(f"its new column {name} does not follow from the stored ones")
            projection[name] = derived.get(name) or exp.column(origin or name, quoted=True)
        if not self.options.derive and not is_copy(impact, projection, self.impacts):
            return _rebuild("derive is switched off")

        copied = [name for name in names if name not in derived]
        own = self._staleness.own(impact, axis, copied)
        if own == ALWAYS:
            is_too_large = self._staleness.is_too_large(model, axis)
            recipe = _rebuild(_TOO_LARGE if is_too_large else _why_all(impact, after, derived))
            probe = Probe(impact, self.impacts, copied)
            may_probe = self.options.cutoff and self.options.patch and not any(map(impact.is_retyped, copied))
            return (
                replace(recipe, projection=projection, probe=probe)
                if may_probe and probe.is_possible
                else recipe
            )
        own |= self._unfilled(impact, projection)
        inherited = self._inherited(impact, after.inputs)
        stale, certain = (
            self._widened(model, stored_times(impact), times) for times in (own | inherited, own)
        )
        return self._labelled(impact, projection, stale, certain)

    def _answered(self, impact: Impact, found: Answer, before: Meaning, after: Meaning) -> Recipe:
        model, stored = impact.model, stored_times(impact)
        # A lookup reads its new table, so only a change in what the old table was made from can outdate it.
        sources = {read.table for read in before.inputs}
        inherited = self._inherited(impact, (read for read in after.inputs if read.table in sources))
        unfilled = self._unfilled(impact, found.columns, found.rows)
        stale, certain = (self._widened(model, stored, times) for times in (unfilled | inherited, unfilled))
        if stale & stored:
            return replace(self._labelled(impact, found.columns, stale, certain), answer=found)
        return Recipe(
            Action.DERIVE, "Its rows follow from its old table.", found.columns, stale, certain, found
        )

    def _inherited(self, impact: Impact, inputs: Iterable[Input]) -> Times:
        inherited = self._staleness.inherited(impact, clock_of(impact.model), inputs)
        return ALWAYS if inherited and not self.options.patch else inherited

    def _mismatch(self, impact: Impact) -> str | None:
        assert impact.old is not None
        # Asking for the columns would have every unaffected model's query analysed.
        is_plain = (
            impact.origins is None and impact.old.columns is not None and all(impact.old.columns.values())
        )
        return self._data.mismatch(
            impact, impact.old.columns if is_plain else self.impacts.before.columns(impact.old.key)
        )

    def _lost_collation(self, impact: Impact, recipe: Recipe) -> str | None:
        """A table can store text without the collation by which the model's query compares it."""
        assert impact.old is not None and recipe.projection is not None
        used = columns_used(recipe.projection, recipe.answer.rows if recipe.answer else None)
        before = self.impacts.before.meaning(impact.old.key) if used else None
        for column in (before and before.columns) or ():
            if column.name in used and (
                any(term.op == "Collate" for term in walk([column.term], deep=True))
                or not self._data.compares_alike(impact, column.name, column.inputs)
            ):
                return f"its old table may not compare {column.name} by the same collation as its query does"
        return None

    def _unfilled(self, impact: Impact, projection: Projection, rows: exp.Expr | None = None) -> Times:
        used = columns_used(projection, rows)
        return self._data.unfilled(impact, used) if used else NEVER

    def _widened(self, model: Model, stored: Times, stale: Times) -> Times:
        """What must be computed again so that `stale` comes out as in a build from scratch."""
        if model.kind is not Kind.TIME_RANGE:
            return ALWAYS if stale else NEVER
        if stale & stored and self._staleness.instability(model):
            return ALWAYS
        return (stale.onward() if model.reads_itself else stale).aligned(model.unit)

    def _labelled(self, impact: Impact, projection: Projection, stale: Times, certain: Times) -> Recipe:
        model = impact.model
        stored = stored_times(impact)
        if not stale & stored and not is_copy(impact, projection, self.impacts):
            return Recipe(Action.DERIVE, "Its columns follow from its old table.", projection, stale, certain)
        if not stale & stored:
            reason = "Its stored rows are right, but the two versions must not write to one table."
            return Recipe(Action.PATCH, reason, projection, stale, certain)
        if stored - stale:
            return Recipe(Action.PATCH, "Only some of its intervals can differ.", projection, stale, certain)
        if impact.has_same_output:
            reason = "a parent that is computed again can come out differently, even where it was not edited"
        elif model.kind is Kind.TIME_RANGE and (instability := self._staleness.instability(model)):
            reason = f"one interval cannot be computed alone: {instability}"
        else:
            reason = "what it reads can differ in all of its history"
        return Recipe(Action.REBUILD, f"{capitalized(reason)}.", projection, stale, certain)


def cannot_copy(impact: Impact) -> str | None:
    model = impact.model
    if model.kind is Kind.SEED:
        return "a seed is loaded from its file"
    if model.kind in (Kind.MATERIALIZED_VIEW, Kind.OTHER):
        return "its table is not filled by a plain insert"
    if has_side_effects(model):
        return "its statements can change what its query gives"
    if impact.old is not None and impact.old.stored == NEVER:
        return "its old table holds nothing"
    engine = ENGINES.get(model.engine)
    if (
        engine
        and engine.overwrites_partitions
        and model.kind is Kind.TIME_RANGE
        and not _is_partitioned_by_time(model)
    ):
        return f"{model.engine} replaces whole partitions, and it is not partitioned by its time column"
    return None


def _is_partitioned_by_time(model: Model) -> bool:
    partitioning = model.settings.get("partitioned_by")
    return partitioning is not None and model.time_column in partitioning.columns


def _why_all(impact: Impact, meaning: Meaning, derived: Collection[str]) -> str:
    if meaning.obstacle:
        return f"the analysis does not see into {meaning.obstacle}"
    if not impact.same_rows:
        return "which rows it has can change in any interval"
    name = min(impact.unproven - set(derived), default=None)
    return f"its column {name} does not follow from the stored ones" if name else "its history moved"


def is_copy(impact: Impact, projection: Projection, impacts: Impacts) -> bool:
    assert impact.old is not None
    plain = all(isinstance(value, exp.Column) and value.name == name for name, value in projection.items())
    return (
        plain
        and not impact.is_renamed
        and list(projection) == list(impacts.before.columns(impact.old.key) or ())
    )


def stored_times(impact: Impact) -> Times:
    return (impact.old and impact.old.stored) or ALWAYS


def _rebuild(reason: str) -> Recipe:
    return Recipe(Action.REBUILD, f"{capitalized(reason)}.")
