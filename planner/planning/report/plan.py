"""The report of a plan, and of what its apply did."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from planner.analysis.backfill import Backfill, Task, Work
from planner.documents.intervals import count, counted_spans, unit_name
from planner.documents.plan import ModelOutcome, PlanReport, Totals
from planner.domain.times import NEVER
from planner.domain.verdicts import Finding
from planner.impact.graph_document import plan_lineage
from planner.planning.report.entries import due_entry, finding_entry, model_entry


def plan_report(
    environment: str,
    backfill: Backfill,
    tasks: Mapping[str, Task],
    *,
    compared_with: str | None,
    has_changes: bool,
    refusals: Iterable[Finding] = (),
    warnings: Iterable[str] = (),
    lineage: bool = False,
) -> PlanReport:
    impacts = backfill.impacts
    entries = []
    for key, task in tasks.items():
        if key in impacts.by_key:
            entries.append(model_entry(impacts.by_key[key], backfill, task))
        elif count(model := impacts.after.models[key], task.missing | task.held):
            entries.append(due_entry(model, task))
    entries += [model_entry(impact, backfill, Task()) for impact in impacts if impact.new is None]
    return PlanReport(
        environment=environment,
        compared_with=compared_with,
        has_changes=has_changes,
        models=entries,
        totals=Totals(
            intervals=sum(entry.interval_count for entry in entries),
            carried=sum(entry.carried_count for entry in entries),
            stock_intervals=sum(entry.stock_interval_count for entry in entries),
        ),
        refusals=[*map(finding_entry, refusals)],
        warnings=list(warnings),
        lineage=plan_lineage(impacts) if lineage else None,
    )


def work_done(backfill: Backfill, tasks: Mapping[str, Task], done: Mapping[str, Work]) -> list[ModelOutcome]:
    models = []
    for key, work in done.items():
        model = backfill.impacts.after.models[key]
        planned = tasks[key].work.run if key in tasks else NEVER
        spared = planned & work.copy if model.is_incremental or not work.run else NEVER
        if count(model, work.run | work.copy):
            models.append(
                ModelOutcome(
                    name=model.name,
                    unit=unit_name(model),
                    computed=count(model, work.run),
                    carried=count(model, work.copy),
                    skipped=count(model, spared),
                    intervals=counted_spans(model, work.run),
                )
            )
    return models
