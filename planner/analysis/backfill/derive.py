"""Finds formulas that compute a model's new columns from the columns of its old table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from sqlglot import exp

from planner.analysis.backfill.recipe import Projection, Recipe
from planner.analysis.backfill.staleness import Staleness
from planner.analysis.changes.settings import key_columns, mixes_columns
from planner.analysis.graph import Impact, Impacts, ProjectVersion
from planner.analysis.sql import Meaning, Source, Table, analyze, batch_dependence, formula
from planner.analysis.sql.answers import Answer, filtered, rebranched
from planner.analysis.sql.terms.term import Op, atoms_of
from planner.domain.model import Kind, Model


def formulas(impact: Impact, before: Meaning, after: Meaning) -> dict[str, exp.Expr]:
    """The changed and added columns that follow from the stored ones."""
    found = {}
    for column in after.columns or ():
        if column.name in impact.unproven and (value := _formula(impact.model, before, after, column.name)):
            found[column.name] = value
    return found


def _formula(model: Model, before: Meaning, after: Meaning, name: str) -> exp.Expr | None:
    # A formula commutes with storing only where rows are stored whole, and chosen by other columns.
    if name in key_columns(model) or model.reads_itself or mixes_columns(model) or model.kind is Kind.SCD:
        return None
    return formula(before, after, name, model.engine)


def answer(impact: Impact, impacts: Impacts, before: Meaning, after: Meaning) -> Answer | None:
    """The model's new rows as a query over its old table, where the edit changes which rows there are."""
    old, model = impact.old, impact.model
    is_plain = model.kind in (Kind.FULL, Kind.TIME_RANGE) and not (model.reads_itself or mixes_columns(model))
    if old is None or impact.same_rows or impact.history or not is_plain or old.logic.query is None:
        return None
    try:
        found = filtered(before, after, impacts.after.source, model.engine) or _rebranched(
            impact, impacts, before, after
        )
        if found is None:
            return None
        # A row stays in the interval that it is stored in.
        clock = found.columns[model.time_column] if model.time_column else None
        if clock is not None and clock != exp.column(old.time_column or "", quoted=True):
            return None
        return replace(found, rows=cast(exp.Query, impacts.after.written_out(found.rows)))
    except Exception:
        # Besides an obstacle, the query may be too deep or of an unexpected form. The model is computed.
        return None


def _rebranched(impact: Impact, impacts: Impacts, before: Meaning, after: Meaning) -> Answer | None:
    old, model = impact.old, impact.model
    assert old is not None
    was, now = ([(c.name, c.type) for c in each.columns or ()] for each in (before, after))
    branches = [
        sum(len(own.inner[0].inner) for own in atoms_of(each.block) if own.inner[0].op == Op.UNION)
        for each in (before, after)
    ]
    if (
        was != now
        or branches[0] == branches[1]
        or (model.time_column and batch_dependence(after, model.time_column, model.unit, model.engine))
    ):
        return None

    def is_edited_view(key: str) -> bool:
        return key in impacts.by_key and impacts.by_key[key].model.kind.is_inlined

    queries = (
        impacts.before.inlined(old.key, is_edited_view),
        impacts.after.inlined(model.key, is_edited_view),
    )
    return rebranched(queries, (impacts.before.source, impacts.after.source), before, model.engine)


class DerivedSide(ProjectVersion):
    """The new project, with each derived table read as a view of its old table.

    A model that passes a derived column on, or computes from it, can then be derived in turn.
    """

    def __init__(self, impacts: Impacts, recipes: Mapping[str, Recipe], staleness: Staleness) -> None:
        super().__init__(impacts.after.models)
        self._impacts, self._recipes, self._staleness = impacts, recipes, staleness
        self._sources: dict[str, Source | None] = {}

    def projection(self, impact: Impact) -> Projection | None:
        """All of the model's columns from its old table, if its rows are sure to stay."""
        assert impact.old is not None
        model = impact.model
        before, after = self._impacts.before.meaning(impact.old.key), self.meaning(model.key)
        if not (before and after and before.columns and after.columns):
            return None
        if before.rows.fingerprint != after.rows.fingerprint:
            return None
        stored = {column.name: column.fingerprint for column in before.columns}
        projection: dict[str, exp.Expr] = {}
        for column in after.columns:
            origin = impact.origin(column.name)
            if origin and stored.get(origin) == column.fingerprint:
                projection[column.name] = exp.column(origin, quoted=True)
            elif value := _formula(model, before, after, column.name):
                projection[column.name] = value
            else:
                return None
        return projection

    def source(self, key: str) -> Source | None:
        if self.sees_through(key):
            return self.meaning(key)
        if key not in self._sources:
            self._sources[key] = self._stored(key)
        return self._sources[key]

    def _stored(self, key: str) -> Source | None:
        impact, table = self._impacts.by_key.get(key), self._impacts.after.table(key)
        if impact is None or table is None:
            return table
        recipe = self._recipes.get(key)
        is_whole = recipe is not None and not recipe.stale and not self._staleness.recomputed.get(key)
        if (
            is_whole
            and recipe
            and recipe.projection
            and not recipe.answer
            and impact.old
            and not impact.old.gaps
        ):
            old = self._impacts.before.table(impact.old.key)
            columns = (exp.alias_(value, name, quoted=True) for name, value in recipe.projection.items())
            return analyze(exp.select(*columns).from_("t", copy=False), lambda _: old, impact.model.engine)
        drift = self._staleness.drift(impact, None)
        if drift.rows or table.columns is None:
            return Table(f"\0{key}", table.columns) if drift else table
        slots = {n: replace(s, key=f"\0{n}") if n in drift.columns else s for n, s in table.columns.items()}
        return Table(table.key, slots)
