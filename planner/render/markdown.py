"""Reports as GitHub's Markdown."""

from __future__ import annotations

from planner.render.markdown_ci import ci_markdown
from planner.render.markdown_comparison import comparison_markdown
from planner.render.markdown_impact import impact_markdown
from planner.render.markdown_plan import plan_markdown
from planner.report.ci import CiReport
from planner.report.comparison import CompareReport
from planner.report.documents import PlanReport
from planner.report.lineage import ImpactReport


def markdown(
    report: PlanReport | ImpactReport | CompareReport | CiReport, *, limit: int | None = None
) -> str:
    """Within `limit` bytes, detail is dropped. The verdict never is."""
    if isinstance(report, CiReport):
        return ci_markdown(report, limit)
    if isinstance(report, ImpactReport):
        return impact_markdown(report, limit)
    if isinstance(report, CompareReport):
        return comparison_markdown(report, limit)
    return plan_markdown(report, limit)
