"""Answers what an apply and a report ask about the chosen recipes, and narrows them by the data."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property

from sqlglot import exp

from planner.analysis.backfill.history import doubted
from planner.analysis.backfill.recipe import Projection
from planner.analysis.backfill.recipes import RecipeChoice, cannot_copy, is_copy, stored_times
from planner.analysis.backfill.staleness import Comparison, Drift, Question, clock_of
from planner.analysis.changes.statements import (
    exports_of,
    upkeep_changed,
)
from planner.domain.model import Kind, Model
from planner.domain.times import ALWAYS, NEVER, Times
from planner.domain.verdicts import Action
from planner.engines.profiles import ENGINES


class Backfill(RecipeChoice):
    """The recipes of one plan, with all that follows from them.

    >>> from planner.analysis.backfill import Options
    >>> old, new = model_of("SELECT price FROM t"), model_of("SELECT price, price * 2 AS twice FROM t")
    >>> Backfill(assess({"m": old}, {"m": new}, ["m"]), Options()).recipes["m"].action.value
    'derive'
    """

    @cached_property
    def suspected(self) -> Collection[str]:
        """The models in which a change is at most suspected, behind code that is not understood."""
        by_key = self.impacts.by_key
        return doubted(self.impacts, lambda key: (i := by_key[key]).old is None or i.old.code != i.model.code)

    def is_raised(self, key: str) -> bool:
        """Whether a model that no edit reaches needs a table of its own all the same."""
        return self._recipes[key].action is not Action.REUSE and self._is_reached(self.impacts.by_key[key])

    def drift(self, key: str, *, edit_only: bool = False) -> Drift:
        """Where a model's new table is expected to differ from its old one, along its time column."""
        impact = self.impacts.by_key[key]
        return (self._of_edit if edit_only else self._staleness).drift(impact, clock_of(impact.model))

    def follows(self, key: str) -> Times:
        """The intervals of a model that read late or corrected rows, which a table upstream picked up."""
        impact, meaning = self.impacts.by_key[key], self.impacts.after.meaning(key)
        if meaning is None or self._staleness is self._of_edit:
            return NEVER
        asked = (impact, clock_of(impact.model), meaning.inputs)
        return self._staleness.inherited(*asked) - self._of_edit.inherited(*asked)

    def reads_moved(self, key: str) -> Times:
        """As `follows`, and with those intervals that the edit can reach as well."""
        models = self.impacts.after.models
        dated = {name: times for name, times in self._moved.items() if models[name].kind is Kind.TIME_RANGE}
        direct = self.spread(models[key], lambda table: dated.get(table, NEVER)) if dated else NEVER
        return self.follows(key) | (direct & self._recipes[key].stale)

    def is_behind(self, key: str) -> bool:
        return self._data.is_behind(self.impacts.by_key[key])

    def reads(self, reader: str, key: str) -> set[str] | None:
        """The columns of a changed model that another one reads, also through views. None for any."""
        model, parent = self.impacts.after.models[reader], self.impacts.by_key[key]
        meaning, table = self.impacts.after.meaning(reader), (parent.old or parent.model).key
        if meaning is None or meaning.obstacle or meaning.reads_unnamed(table):
            return None
        inputs = meaning.inputs | self._staleness.row_inputs(model, meaning)
        names = (
            self.impacts.name_of(parent, read.column)
            for read in inputs
            if read.table == table and read.column
        )
        return set(filter(None, names))

    def depends_on_batches(self, model: Model) -> bool:
        return self._staleness.instability(model) is not None

    def projection(self, key: str) -> Projection | None:
        """How to copy from a model's old table. A model that could share that table can have its own too."""
        recipe, impact = self._recipes[key], self.impacts.by_key[key]
        if recipe.action is not Action.REUSE or not impact.model.kind.has_table:
            return recipe.projection
        names = self.impacts.after.columns(key)
        if not names or key in self._in_place or cannot_copy(impact) or self._data.is_behind(impact):
            return None
        if impact.model.engine not in ENGINES:
            return None
        return {name: exp.column(name, quoted=True) for name in names}

    def formulas(self, key: str) -> Projection | None:
        """How to give a row of the old table, as it is, the new columns."""
        return None if self._recipes[key].answer else self.projection(key)

    def narrowed(self, key: str, compare: Comparison, bitten: Times = ALWAYS) -> Times:
        """The recipe's stale times, given where its parents really differ and where its own edit bites."""
        recipe, impact = self._recipes[key], self.impacts.by_key[key]
        meaning = self.impacts.after.meaning(key)
        if not self.may_shrink(key) or meaning is None:
            return recipe.stale
        own = recipe.certain
        if recipe.probe and recipe.projection and bitten != ALWAYS:
            own &= bitten | self._unfilled(impact, recipe.projection)
        if recipe.probe and not stored_times(impact) - own:
            return recipe.stale
        inherited = self._staleness.inherited(impact, clock_of(impact.model), meaning.inputs, compare)
        return recipe.stale & self._widened(impact.model, stored_times(impact), own | inherited)

    def questions(self, key: str) -> list[Question]:
        """What `narrowed` will ask."""
        asked: list[Question] = []

        def note(question: Question) -> Times:
            asked.append(question)
            return NEVER

        self.narrowed(key, note, NEVER)
        return asked

    def may_shrink(self, key: str) -> bool:
        recipe = self._recipes[key]
        return (
            self.options.cutoff
            and recipe.projection is not None
            and bool(recipe.probe or recipe.stale != recipe.certain)
        )

    def may_be_equal(self, key: str) -> bool:
        """Whether the model's old table is all that it needs, should no interval of it have to run."""
        recipe, impact = self._recipes[key], self.impacts.by_key[key]
        if recipe.projection is None or recipe.answer or not self.options.cutoff:
            return False
        if recipe.certain & stored_times(impact) and not recipe.probe:
            return False
        assert impact.old is not None
        is_plain = not (upkeep_changed(impact.old, impact.model) or exports_of(impact.model))
        return is_plain and is_copy(impact, recipe.projection, self.impacts)

    def spread(self, model: Model, changes: Callable[[str], Times]) -> Times:
        """The model's intervals that read what changed, given by table and along each table's time column."""
        return self._widened(model, ALWAYS, self._staleness.spread(model, changes))
