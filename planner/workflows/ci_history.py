"""History that a pull request would lose, and what its approvers decide about it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Final

from planner.domain.errors import PlannerError
from planner.domain.verdicts import DecisionKind
from planner.github.reviews import Review
from planner.render import words
from planner.report.documents import Decision, LossEntry
from planner.workflows.ci_run import Run
from planner.workflows.history import now
from planner.workflows.review import checked_reason
from planner.workflows.session import Planned

_LINE: Final = re.compile(
    r"^[ \t`]*/?planner[ \t]+(keep-history|accept-loss)[ \t]+`?([^\s:`]+)`?[ \t]*:?(.*)$", re.I | re.M
)


@dataclass
class Decided:
    decisions: dict[str, Decision] = field(default_factory=dict)
    """By model name."""
    passed_over: list[str] = field(default_factory=list)
    """A sentence for each line that does not count."""


def decided_in(approvals: Iterable[Review], planned: Planned) -> Decided:
    """`approvals` are the reviews that count. Where they disagree, the old rows are kept."""
    names, found = {entry.name.casefold(): entry.name for entry in planned.report.models}, Decided()
    for review in approvals:
        login = review.user.login if review.user else "unknown"
        for choice, typed, rest in _LINE.findall(review.body or ""):
            try:
                if (name := names.get(typed.casefold())) is None:
                    raise PlannerError("The plan has no such model.")
                reason = checked_reason(rest.strip().rstrip("`"))
            except PlannerError as error:
                found.passed_over.append(f"What {login} decided for {typed[:200]} does not count. {error}")
                continue
            is_kept = choice.lower() == "keep-history"
            if is_kept or name not in found.decisions:
                kind: DecisionKind = "keep_history" if is_kept else "accept_loss"
                found.decisions[name] = Decision(model=name, kind=kind, reason=reason, by=login, at=now())
    return found


def with_decisions(planned: Planned, decided: Decided) -> Planned:
    decisions = list(decided.decisions.values())
    request = replace(
        planned.request,
        keep_history=tuple(each.model for each in decisions if each.kind == "keep_history"),
        accept_loss=tuple(each.model for each in decisions if each.kind == "accept_loss"),
    )
    report = planned.report.model_copy(update={"decisions": [*planned.report.decisions, *decisions]})
    return replace(planned, request=request, report=report)


def end_history(run: Run, losses: Sequence[LossEntry], decided: Decided) -> None:
    """A pull request waits for a decision. A merge that has none is stopped."""
    run.begin("history")
    summary = f"{words.counted(len(losses), 'model')} would lose history, and nobody has decided."
    if run.report.environment == "prod":
        run.end("failed", summary, decided.passed_over)
        return
    lines = []
    for loss in losses:
        if loss.can_keep:
            lines.append(f"To keep the old rows: planner keep-history {loss.model}: REASON")
        lines.append(f"To let them go: planner accept-loss {loss.model}: REASON")
    opening = "Approve this commit in a review whose text has one of these lines for each model."
    run.end("waiting", summary, [*decided.passed_over, opening, *lines])
