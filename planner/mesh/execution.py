"""Carries out a proposal."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from planner.backfill import Work
from planner.domain.errors import PlannerError
from planner.domain.records import Cost
from planner.mesh.bookkeeping import Bookkeeping
from planner.mesh.evaluator import Evaluator
from planner.mesh.failures import explained
from planner.mesh.overwrite import Overwriter
from planner.mesh.proposal import Proposal
from planner.mesh.repairing import RepairingEvaluator


@dataclass(frozen=True)
class Execution:
    done: Mapping[str, Work]
    seconds: Mapping[str, float]
    warnings: list[str]
    costs: Mapping[str, Cost]


def execute(proposal: Proposal, before_promotion: Callable[[], None] = lambda: None) -> Execution:
    """`before_promotion` sees the finished tables, and stops the promotion by raising."""
    project, environment = proposal.analysis.project, proposal.plan.environment_naming_info.name
    project.listener.costs, project.listener.failures = {}, []
    books = Bookkeeping(proposal)
    kind = Overwriter if proposal.staging else RepairingEvaluator if proposal.damage else Evaluator
    evaluator = project.context.evaluator = kind(proposal, books, before_promotion)
    try:
        with explained(project.listener, ()):
            books.begin()
            # SQLMesh asks its circuit breaker before each batch.
            project.context.apply(proposal.plan, circuit_breaker=project.context.check_lock)
            if proposal.damage and not evaluator.is_promoted:
                # SQLMesh passes over a plan in which it sees nothing to do.
                evaluator.evaluate(proposal.plan.to_evaluatable())
    except PlannerError as error:
        if evaluator.is_promoted:
            state = f"{environment} had already taken the new versions."
        else:
            state = f"Nothing was promoted to {environment}."
        again = "apply again" if project.context.restored is None else "roll back again"
        kept = "" if proposal.staging else ": finished work is kept"
        raise type(error)(f"{error}\n{state} Fix the cause and {again}{kept}.") from error
    return Execution(
        evaluator.done,
        evaluator.seconds,
        [*evaluator.warnings, *project.take_warnings()],
        project.listener.costs,
    )
