"""Gives a model with no `start` at least one interval to run, so that its new table is not left empty.

SQLMesh starts such a model one tick of its cron ago, or where its parents start. That can be less than a
whole interval before the end of the plan, or even after it when production is behind.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from sqlmesh.core.plan import Plan
from sqlmesh.core.snapshot import Snapshot, definition
from sqlmesh.utils.date import TimeLike, now, to_datetime


@contextmanager
def whole_first_intervals() -> Iterator[None]:
    """While its table is empty, a model with no `start` starts no later than its last whole interval."""
    start_date = definition.start_date

    def early_enough(
        snapshot: Snapshot, snapshots: Any, cache: Any = None, relative_to: TimeLike | None = None
    ) -> datetime:
        start = start_date(snapshot, snapshots, cache, relative_to)
        moment = to_datetime(relative_to or now())
        # A start that is still to come was declared upstream.
        return (
            min(start, _last_start(snapshot, moment)) if _needs_start(snapshot) and start <= moment else start
        )

    definition.start_date = early_enough
    try:
        yield
    finally:
        definition.start_date = start_date


def with_first_intervals(plan: Plan) -> Plan:
    """The plan, with a start and an end of its own for each model that it would leave empty."""
    empty = [s for s in plan.snapshots.values() if _needs_start(s) and plan.is_selected_for_backfill(s.name)]
    if not empty:
        return plan
    moment = to_datetime(plan.execution_time)
    starts, ends = dict(plan.start_override_per_model or {}), dict(plan.end_override_per_model or {})
    if plan.provided_end is None and plan.execution_time_ is not None:
        # SQLMesh would count back from the clock, and not from the execution time.
        plan = plan.copy(update={"provided_end": moment})
    running = {each.snapshot_id for each in plan.missing_intervals}
    for snapshot in empty:
        if snapshot.snapshot_id not in running:
            end = min(ends.get(snapshot.name) or to_datetime(plan.end), moment)
            starts[snapshot.name], ends[snapshot.name] = _last_start(snapshot, end), end
    return plan.copy(update={"start_override_per_model": starts, "end_override_per_model": ends})


def _needs_start(snapshot: Snapshot) -> bool:
    return snapshot.is_model and not (snapshot.node.start or snapshot.intervals or snapshot.is_symbolic)


def _last_start(snapshot: Snapshot, moment: datetime) -> datetime:
    """The start of the last interval that the model's cron has made due by `moment`."""
    unit = snapshot.node.interval_unit
    assert unit is not None
    return unit.cron_prev(unit.cron_floor(snapshot.node.cron_floor(moment)))
