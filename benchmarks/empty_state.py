"""Records the project in the working directory as built in production, without creating a table.

    python -m benchmarks.empty_state EXECUTION_TIME

A plan reads no model's table, and creating a thousand of them takes SQLMesh many minutes.
"""

from __future__ import annotations

import sys

from sqlmesh import Context


def main() -> None:
    context = Context(paths=".")
    plan = context.plan_builder("prod", execution_time=sys.argv[1], skip_tests=True).build()
    state = context.state_sync
    state.push_snapshots(plan.new_snapshots)
    for missing in plan.missing_intervals:
        plan.snapshots[missing.snapshot_id].intervals = missing.merged_intervals
    state.add_snapshots_intervals([snapshot.snapshot_intervals for snapshot in plan.new_snapshots])
    state.promote(plan.environment)
    state.unpause_snapshots(plan.new_snapshots, plan.end)
    state.finalize(plan.environment)


if __name__ == "__main__":
    main()
