"""What a plan's report says about repairs: those that it makes, and one that it could."""

from __future__ import annotations

from typing import TYPE_CHECKING

from planner.domain.verdicts import Action
from planner.report.documents import PlanReport

if TYPE_CHECKING:
    from planner.mesh.proposal import Proposal


def with_repairs(report: PlanReport, proposal: Proposal) -> PlanReport:
    if proposal.damage is None:
        return report.model_copy(update={"warnings": [*report.warnings, *_offer(proposal)]})

    from planner.report.returning import data_limits, repair_entries

    impacts, repairs = proposal.analysis.backfill.impacts, proposal.damage.repairs
    entries = repair_entries(impacts.after.models, repairs)
    said = [f"{entry.name}: {entry.reason}" for entry in entries]
    said += [limit.message for limit in data_limits(impacts, repairs, {}) if limit.kind == "restated"]
    said = said or ["Nothing that was written since that release needs a repair."]
    return report.model_copy(update={"repairs": entries, "warnings": [*report.warnings, *said]})


def _offer(proposal: Proposal) -> list[str]:
    """New values in place, after an earlier change in place, are often the fix for that one."""
    analysis = proposal.analysis
    names = [
        impact.model.name
        for impact in analysis.backfill.impacts
        if impact.edit
        and (impact.changed or impact.rows_changed)
        and analysis.backfill.recipes[impact.model.key].action is Action.FORWARD_ONLY
        and (old := analysis.predecessor(impact.model.key))
        and old.is_forward_only
        and old.previous_version
        and old.previous_version.version == old.version
    ]
    if proposal.plan.is_dev or not names:
        return []
    return [
        f"The rows stored in {', '.join(names)} stay as they are. If this change mends a bad release, "
        "add --repair with that release's id, or --repair last, to compute again what it wrote."
    ]
