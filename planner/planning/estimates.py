"""Adds rows and time to a plan, from what earlier applies measured."""

from __future__ import annotations

from planner.documents.plan import PlanReport
from planner.planning.decisions import costs_and_decisions
from planner.planning.report.estimates import with_estimates
from planner.planning.session import Planned, Session


def estimated(session: Session, planned: Planned) -> PlanReport:
    """The plan's report, with an estimate for each model that has intervals to run."""
    if not planned.report.totals.intervals:
        return planned.report
    return with_estimates(planned.report, costs_and_decisions(session).measurements())
