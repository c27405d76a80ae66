"""Holds everything that the planner claims about an edit against a build from scratch.

Models are checked parents first. So by the time a recipe is carried out, the tables that an apply would
have left for its parents are known to equal those built from scratch, and these stand in for them.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import duckdb
from sqlglot import exp

from planner import engines
from planner.analysis.backfill import Backfill, Options, split
from planner.analysis.backfill.probe_answers import bite
from planner.analysis.graph import assess
from planner.domain.model import Kind
from planner.domain.times import ALWAYS, Times, Unit, to_datetime
from planner.domain.verdicts import Action, Category
from planner.mesh.plan.batch_edges import with_safe_edges
from tests.soundness.sources import HISTORY, Data
from tests.soundness.warehouse import ENGINE, Warehouse


@dataclass(frozen=True)
class Case:
    old: tuple[str, ...]
    """Model files, parents first."""
    new: tuple[str, ...]
    data: Data


class UnsoundError(AssertionError):
    def __init__(self, claim, detail):
        super().__init__(f"{claim}: {detail}")
        self.claim = claim


def check(case, warehouse=None):
    """Count the planner's verdicts on the case, or raise UnsoundError for the first that is wrong."""
    warehouse = warehouse or Warehouse(case.data)
    old, new = warehouse.build(case.old), warehouse.build(case.new)
    backfill = _plan(old, new)
    tally = Counter(edits=1)
    impacts = [impact for impact in backfill.impacts if impact.old and impact.new]
    for impact in impacts:
        before, after = old.tables[impact.old.key], new.tables[impact.new.key]
        _check_impact(impact, backfill, before, after)
        if impact.new.kind.has_table:
            tally[_check_recipe(impact, backfill, old, new, warehouse)] += 1
        meaning = backfill.impacts.after.meaning(impact.new.key)
        tally["not understood"] += bool(meaning.unknown_parts)
        _check_keys(impact.new, meaning, after)
    edited = [impact for impact in impacts if impact.edit]
    tally["called unchanged"] += bool(edited) and all(i.category is Category.EQUIVALENT for i in edited)
    tally["changed the data"] += any(old.tables[i.old.key] != new.tables[i.new.key] for i in impacts)
    return tally


def _plan(old, new):
    changed = []
    for key, version in new.versions.items():
        is_edited = key not in old.versions or old.versions[key].model.revision != version.model.revision
        if is_edited or not version.model.parents.isdisjoint(changed):
            changed.append(key)
    before = {key: version.built for key, version in old.versions.items()}
    after = {key: version.model for key, version in new.versions.items()}
    return Backfill(assess(before, after, changed, before.keys() - after.keys()), Options())


def _check_impact(impact, backfill, before, after):
    if impact.has_same_output:
        _expect("same output", f"{impact.new.name} is called {impact.category}", before, after)
    kept = [name for name in after.names if impact.origin(name) and name not in impact.changed]
    drift = backfill.drift(impact.new.key)
    claims = {
        "unchanged columns": None if impact.rows_changed else kept,
        "untouched columns": None if drift.rows else [name for name in kept if name not in drift.columns],
    }
    for claim, names in claims.items():
        if names is not None:
            names = sorted(names)
            was, now = before.only([impact.origin(name) for name in names]), after.only(names)
            if was != now:
                detail = f"{impact.new.name} is said to keep its rows and {names}"
                raise UnsoundError(claim, f"{detail}\n{_difference(was, now)}")


def _check_keys(model, meaning, table):
    clock = [model.time_column] if model.time_column else []
    for names in ([*clock, *pair] for pair in combinations_with_replacement(table.names[:4], 2)):
        if meaning.is_unique(names) and max(table.only(names)[1].values(), default=0) > 1:
            raise UnsoundError("unique", f"{model.name} is said to have one row for each {names}")


def _check_recipe(impact, backfill, old, new, warehouse):
    """Returns the name under which the model is counted."""
    key, model = impact.new.key, impact.new
    recipe, before, after = backfill.recipes[key], old.tables[impact.old.key], new.tables[key]
    if recipe.action is Action.REUSE:
        _expect("reuse", f"{model.name} keeps its table", before, after)
        return "reused"
    if recipe.projection is None:
        return "rebuilt"

    def compare(question):
        parent = backfill.impacts.by_key[question.model]
        return question.bound & _differences(question, parent, old, new, warehouse)

    nodes = [new.versions[key].node]
    bounded = with_safe_edges(nodes, split(model, HISTORY, HISTORY, recipe.stale), HISTORY)
    narrowed = split(
        model, HISTORY, HISTORY, backfill.narrowed(key, compare, _bitten(recipe, impact, old, warehouse))
    )
    narrowed = with_safe_edges(nodes, narrowed, bounded.run)
    for work, claim in ({narrowed: "cutoff"} | {bounded: str(recipe.action)}).items():
        if work.copy:
            table = warehouse.carry_out(new.versions[key], new, before, recipe, work)
            values = ", ".join(f"{value.sql(ENGINE)} AS {name}" for name, value in recipe.projection.items())
            _expect(
                claim, f"{model.name} runs {_days(work.run)}, and carries the rest as {values}", table, after
            )
    if narrowed != bounded:
        return "probed" if recipe.probe else "cut off"
    if recipe.answer:
        return "answered"
    return {Action.DERIVE: "derived", Action.PATCH: "patched", Action.REBUILD: "rebuilt"}[recipe.action]


@dataclass(frozen=True)
class _Probed:
    warehouse: Warehouse
    build: object
    model: object

    def fetch(self, query, times):
        return self.warehouse.fetch(self.warehouse.sql(query, self.build, times))

    def filled(self, test=None):
        clock = f'CAST("{self.model.time_column}" AS DATE)' if self.model.time_column else "1"
        query = exp.select(clock).distinct().from_(self.build.tables[self.model.key].name).where(test)
        days = [day for (day,) in self.warehouse.fetch(query)]
        return Times.union(ALWAYS if day == 1 else engines.bucket_times(day, Unit.DAY, None) for day in days)


def _bitten(recipe, impact, old, warehouse):
    """As in an apply, a probe that the engine rejects spares nothing."""
    with suppress(duckdb.Error):
        if recipe.probe:
            return bite(recipe.probe, _Probed(warehouse, old, impact.old), HISTORY, Unit.DAY).times
    return ALWAYS


def _differences(question, impact, old, new, warehouse):
    """Where the parent's two tables differ, by the SQL that an apply runs."""
    model = impact.model
    if impact.old is None or not (model.kind.has_table and impact.old.kind.has_table):
        return ALWAYS
    axis = question.axis
    is_clock = model.kind is Kind.TIME_RANGE and axis == model.time_column
    time_format = model.time_format if is_clock else None

    def side(table, column):
        types = table.data_types
        where = (
            engines.within(column, types[column], question.bound, time_format) if column in types else None
        )
        return engines.ComparedTable(exp.to_table(table.name), types, column, where)

    before = side(old.tables[impact.old.key], axis and impact.origin(axis))
    after = side(new.tables[model.key], axis)
    if engines.obstacle(ENGINE, before, after, ()):
        axis, before, after = None, replace(before, axis=None), replace(after, axis=None)
    pairs = tuple((impact.origin(name) or name, name) for name in sorted(question.columns))
    if engines.obstacle(ENGINE, before, after, pairs):
        return ALWAYS
    unit = Unit.DAY if axis else None
    rows = warehouse.fetch(engines.differences(ENGINE, before, after, [pairs], unit))
    return Times.union(engines.bucket_times(row[0], unit, time_format) if unit else ALWAYS for row in rows)


def _expect(claim, detail, planned, scratch):
    if planned != scratch:
        sides = ((table.types, Counter(dict(table.rows))) for table in (planned, scratch))
        raise UnsoundError(claim, f"{detail}\n{_difference(*sides)}")


def _difference(planned, scratch):
    if planned[0] != scratch[0]:
        return f"  by the plan:  {planned[0]}\n  from scratch: {scratch[0]}"

    def extra(ours, theirs):
        return "; ".join(sorted(", ".join(map(str, row)) for row in (ours[1] - theirs[1]).elements())[:5])

    return f"  only by the plan:  {extra(planned, scratch)}\n  only from scratch: {extra(scratch, planned)}"


def _days(times):
    return ", ".join(str(to_datetime(start).date()) for start, _ in times.intervals(Unit.DAY)) or "nothing"
