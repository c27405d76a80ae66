"""`explain` looks up the rules that a plan's findings name."""

from __future__ import annotations

from difflib import get_close_matches

from planner.analysis.changes.rules import RULES
from planner.documents.plan import ExampleEntry, RuleEntry, RulesReport
from planner.domain.errors import PlannerError


def explain(rule: str | None = None) -> RulesReport:
    """One rule by its id, or all of them."""
    wanted = None if rule is None else rule.strip("[] ").lower().replace("_", "-")
    if wanted is not None and wanted not in RULES:
        near = [name for name in RULES if wanted and wanted in name] or get_close_matches(wanted, RULES)
        hint = f" Did you mean {' or '.join(near[:3])}?" if near else ""
        raise PlannerError(f"There is no rule {rule}.{hint} `planner explain` lists them all.")
    return RulesReport(
        rules=[
            RuleEntry(
                id=found.id,
                summary=found.summary,
                explanation=found.explanation,
                category=found.category,
                examples=[ExampleEntry(path=e.path, before=e.before, after=e.after) for e in found.examples],
            )
            for found in (RULES.values() if wanted is None else [RULES[wanted]])
        ]
    )
