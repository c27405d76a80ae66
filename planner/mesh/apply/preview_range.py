"""Finds the intervals on which a forward-only change is tried, so that its checks have rows to judge."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack

from sqlmesh.core.snapshot import Snapshot

from planner.domain.times import NEVER, Times
from planner.mesh.apply.history.replay import Replay
from planner.mesh.apply.stages import Stages
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.project.errors import tolerated
from planner.mesh.state.stored_table import StoredTable
from planner.mesh.state.tables import stored


def with_rows(
    proposal: ProposedPlan, stages: Stages, key: str, times: Times, tables: Mapping[str, Snapshot]
) -> Times:
    """The earlier intervals to add to `times`, where the new query finds no row in those.

    The range is doubled until the query gives a row. Nothing is added if it never does.
    """
    snapshot = proposal.analysis.snapshots[key]
    holds, table = stored(snapshot), StoredTable.of(stages.adapter(snapshot), snapshot)
    if not (times & holds and snapshot.is_incremental) or snapshot.is_scd_type_2:
        return NEVER
    starts = [start for start, _ in holds.intervals(table.unit)]
    replay, count = Replay(stages, tables, "preview range"), 1
    # The preview itself reports a query that fails.
    with ExitStack() as cleanup, tolerated(f"find rows to try {key} on"):
        cleanup.callback(replay.drop)
        shared = [name for name in snapshot.model.columns_to_types or () if name in table.types]
        while shared:
            wider = times | (holds & Times.between(starts[-min(count, len(starts))], holds.end))
            if replay.run(table, key, wider, [table.axis or shared[0]]).count():
                return wider
            if count >= len(starts):
                break
            count *= 2
    return NEVER
