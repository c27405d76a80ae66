"""Finds out whether another apply has changed what a plan was made from."""

from __future__ import annotations

from planner.domain.errors import RefusedError
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.state.deployed import Deployed
from planner.mesh.state.interval_log import IntervalLog
from planner.mesh.state.tables import table_id


def refuse_stale_plan(proposal: ProposedPlan) -> None:
    """An apply to another dev environment is no obstacle, unless it filled one of this plan's tables."""
    if cause := _moved_environment(proposal) or _filled_table(proposal):
        raise RefusedError(f"{cause} while this one waited, so nothing was applied. Plan again.")


def _moved_environment(proposal: ProposedPlan) -> str | None:
    plan, project = proposal.plan, proposal.analysis.project
    if Deployed(project, "prod", required=False).plan_id != proposal.schedule.production.plan_id:
        return "Another plan was applied to prod"
    target = (
        Deployed(project, plan.environment_naming_info.name, required=False).record if plan.is_dev else None
    )
    if target and not target.expired and target.plan_id != plan.previous_plan_id:
        return f"Another plan was applied to {target.name}"
    return None


def _filled_table(proposal: ProposedPlan) -> str | None:
    state, production = proposal.analysis.project.context.state_sync, proposal.schedule.production
    begun, log = state.snapshots_exist(proposal.plan.new_snapshots), IntervalLog(state)
    for snapshot in proposal.analysis.order:
        is_written = log.last_write(table_id(snapshot)) > proposal.made_at
        if snapshot.snapshot_id in begun or (is_written and not production.has_table_of(snapshot)):
            return f"Another plan worked on {snapshot.node.name}"
    return None
