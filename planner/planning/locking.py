"""An apply locks SQLMesh's state, so that no other apply changes it meanwhile."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.plan.stale_plan import refuse_stale_plan
from planner.mesh.state.lock import Lock, is_exclusive, locked
from planner.planning.decisions import who
from planner.planning.session import Session


@contextmanager
def exclusively(session: Session, proposal: ProposedPlan) -> Iterator[Lock]:
    """Wait for other applies, and refuse the plan if they have outdated it."""
    project = session.project
    label = f"planner: {proposal.plan.environment_naming_info.name}, by {who()}"
    with locked(project, label, session.settings.lock_timeout) as lock:
        if not is_exclusive(project):
            refuse_stale_plan(proposal)
            session.store.forget()
        yield lock
