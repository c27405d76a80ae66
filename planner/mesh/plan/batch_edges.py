"""Keeps the edges of a partial run off the dates at which SQLMesh rewrites a query wrongly.

SQLMesh simplifies a query after it has filled in the batch. It merges two comparisons of one column,
and where both name the same moment it can keep the wrong one: `ds >= @start_ds AND ds > '2024-01-10'`
lets 10 January through in a batch that starts on that day. A patch starts on just such days.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Final

from sqlglot import exp
from sqlmesh.core.macros import RuntimeStage
from sqlmesh.core.model import Model, SqlModel
from sqlmesh.core.snapshot import Snapshot

from planner.analysis.backfill import Work
from planner.domain.times import Times
from planner.mesh.compat.patches import on_merged_comparisons
from planner.mesh.convert.models import unit_of
from planner.mesh.state.batches import batches
from planner.mesh.state.tables import named_in_query

_DATE: Final = re.compile(r"\d{4}-?[\dW]")
_EPOCH: Final = "1970-01-01"
_TRIES: Final = 3
_MEANINGS: Final[dict[type[exp.Expr], Callable[[int, int], bool]]] = {
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
}


def rendered_for(snapshot: Snapshot, snapshots: Mapping[str, Snapshot]) -> list[Model]:
    """Its model, and then the embedded ones that SQLMesh renders and optimizes for each of its batches."""
    parents = named_in_query(snapshot, snapshots).values()
    return [snapshot.model, *(parent.model for parent in parents if parent.is_embedded)]


def with_safe_edges(models: Sequence[Model], work: Work, limit: Times) -> Work:
    run = safe_run(models, work.run, limit) if work.copy and models[0].time_column else work.run
    return Work(run, work.copy - run)


def safe_run(models: Sequence[Model], run: Times, limit: Times) -> Times:
    """`run`, grown within `limit` until each batch is rewritten rightly; at worst, all of `limit`.

    `models` are those that are `rendered_for` the table.
    """
    model = models[0]
    # Batches of one interval have the same edges in every run.
    if not (run and isinstance(model, SqlModel) and model.kind.is_incremental and model.batch_size != 1):
        return run
    dated = [each for each in models if isinstance(each, SqlModel) and _may_merge_a_date(each)]
    unit = unit_of(model)

    def is_misread(start: int, end: int) -> bool:
        spans = batches(model, Times.between(start, end)) if dated else ()
        return any(_is_misread(each, *span) for span in spans for each in dated)

    for _ in range(_TRIES):
        if not (unsafe := [span for span in run if is_misread(*span)]):
            return run
        run |= limit & Times.of((unit.floor(start - 1), unit.after(end)) for start, end in unsafe)
    return run | limit


def _may_merge_a_date(model: SqlModel) -> bool:
    # With no batch given, SQLMesh would return the optimized query, which can have lost its dates already.
    query = model.render_query(start=_EPOCH, needs_optimization=False)
    return query is None or any(
        _may_spell_a_date(each) and not _stands_alone(each) for each in query.find_all(exp.Literal)
    )


def _may_spell_a_date(literal: exp.Literal) -> bool:
    """The optimizer joins pieces of text before it compares them. The time macros are in 1970."""
    if not literal.is_string or literal.name.startswith(_EPOCH):
        return False
    return bool(_DATE.match(literal.name) or literal.find_ancestor(exp.DPipe, exp.Concat, exp.ConcatWs))


def _stands_alone(date: exp.Expr) -> bool:
    """Whether it is in no AND or OR, nor can get into one by a rewrite or through its alias."""
    if date.find_ancestor(exp.Connector, exp.Between, exp.In):
        return False
    item = date.find_ancestor(exp.Alias)
    if item is None or item.parent is None:
        return True
    own = set(map(id, item.find_all(exp.Column)))
    uses = (each for each in item.parent.find_all(exp.Column) if not each.table and id(each) not in own)
    return not any(each.name.casefold() == item.alias.casefold() for each in uses)


def _is_misread(model: SqlModel, start: int, end: int) -> bool:
    wrong: list[bool] = []
    with on_merged_comparisons(lambda *merge: wrong.append(_is_wrong(*merge))):
        try:
            model.render_query(start=start, end=end, runtime_stage=RuntimeStage.EVALUATING)
        except Exception:
            # A macro that needs the warehouse.
            return True
    return any(wrong)


def _is_wrong(left: exp.Expr, right: exp.Expr, is_or: bool, merged: exp.Expr) -> bool:
    moment = _moment(left)
    if moment is None or moment != _moment(right):
        return False
    combine = any if is_or else all
    return any(
        combine(_holds(part, side) for part in (left, right)) != _holds(merged, side) for side in (-1, 0, 1)
    )


def _holds(condition: exp.Expr, side: int) -> bool:
    """For a value before (-1), at (0) or after (1) the moment."""
    if isinstance(condition, exp.Boolean):
        return bool(condition.this)
    return _MEANINGS[type(condition)](side if _constant(condition.expression) else -side, 0)


def _moment(comparison: exp.Expr) -> datetime | None:
    if type(comparison) not in _MEANINGS:
        return None
    return _constant(comparison.expression) or _constant(comparison.this)


def _constant(value: exp.Expr) -> datetime | None:
    while isinstance(value, exp.Cast | exp.TsOrDsToDate):
        value = value.this
    try:
        when = datetime.fromisoformat(value.name) if value.is_string else None
    except ValueError:
        return None
    return when and when.replace(tzinfo=when.tzinfo or UTC)
