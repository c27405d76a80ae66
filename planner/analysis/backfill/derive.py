"""Finds formulas that compute a model's new columns from the columns of its old table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from planner.analysis.backfill.recipe import Projection, Recipe
from planner.analysis.backfill.staleness import Staleness
from planner.analysis.changes.settings import key_columns, mixes_columns
from planner.analysis.graph import Impact, Impacts, ProjectVersion
from planner.analysis.sql import Meaning, Source, Table, analyze, formula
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
        if is_whole and recipe and recipe.projection and impact.old and not impact.old.gaps:
            old = self._impacts.before.table(impact.old.key)
            columns = (exp.alias_(value, name, quoted=True) for name, value in recipe.projection.items())
            return analyze(exp.select(*columns).from_("t"), lambda _: old, impact.model.engine)
        drift = self._staleness.drift(impact, None)
        if drift.rows or table.columns is None:
            return Table(f"\0{key}", table.columns) if drift else table
        slots = {n: replace(s, key=f"\0{n}") if n in drift.columns else s for n, s in table.columns.items()}
        return Table(table.key, slots)
