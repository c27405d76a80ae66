"""Finds other people's views that an apply would drop, on an engine that binds a view to what it reads."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Final

from sqlglot import exp, parse_one
from sqlmesh.core.snapshot import Snapshot

from planner.changes.settings import Effect, effect_of
from planner.mesh.analysis import Analysis
from planner.queries.engines import ENGINES

_LISTED: Final = 5


def doomed_views(analysis: Analysis, replaced: Collection[Snapshot]) -> Iterator[str]:
    """A warning for each of these models that may be dropped from under a view that no plan makes again."""
    context = analysis.project.context
    if context.is_offline:
        return
    models = [snapshot for snapshot in analysis.order if snapshot.is_model and not snapshot.is_symbolic]
    ours = {_name(snapshot) for snapshot in models}
    physical = {snapshot.physical_schema for snapshot in models}
    environments = [summary.name for summary in context.state_sync.get_environments_summary()]
    suffixes = tuple(f"__{name}" for name in environments)

    for snapshot in replaced:
        adapter = context.snapshot_evaluator.get_adapter(snapshot.model_gateway)
        engine = ENGINES.get(adapter.dialect)
        if not (engine and engine.bound_views and _may_be_dropped(analysis, snapshot)):
            continue
        schema, name = _name(snapshot)
        query = exp.replace_placeholders(
            parse_one(engine.bound_views, adapter.dialect), schema=schema, name=name
        )
        views = sorted(
            f"{schema}.{name}"
            for schema, name in adapter.fetchall(query)
            if (schema, name) not in ours
            and schema not in physical
            and not (schema.endswith(suffixes) or name.endswith(suffixes))
        )
        if views:
            more = f" and {len(views) - _LISTED} more" if len(views) > _LISTED else ""
            yield (
                f"{snapshot.node.name} may have to be dropped and made again, which also drops what is bound "
                f"to it outside the project: {', '.join(views[:_LISTED])}{more}. Save the definitions and "
                "grants first, and create them again after the apply."
            )


def _may_be_dropped(analysis: Analysis, snapshot: Snapshot) -> bool:
    """A table stays if it keeps its columns and its layout. A view never does."""
    impact = analysis.backfill.impacts.by_key.get(snapshot.name)
    if snapshot.is_view or impact is None or impact.old is None or impact.new is None:
        return True
    if impact.edit and any(effect_of(name, impact.model) is not Effect.NONE for name in impact.edit.settings):
        return True
    before, after = impact.old.columns, impact.new.columns
    if before is None or after is None or list(before.items()) != list(after.items()):
        return True
    return any(after.get(column.name) is None for column in impact.columns)


def _name(snapshot: Snapshot) -> tuple[str, str]:
    table = exp.to_table(snapshot.name)
    return table.db, table.name
