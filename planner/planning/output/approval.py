"""What an approver needs beside the plan: schema changes, estimates, and one model in full."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import unified_diff
from itertools import islice
from typing import Final

from rich.cells import chop_cells
from rich.text import Text

from planner.documents.plan import Estimate, ModelEntry, PlanReport
from planner.domain.verdicts import Category, ColumnChange
from planner.output import words
from planner.output.escaping import clean
from planner.output.findings import draw_finding
from planner.output.page import Page
from planner.planning.output.tree import STYLES

MAX_ROWS: Final = 10

_DIFF_STYLES: Final = {"+": "green", "-": "red", "@": "cyan"}


def estimate_sentence(report: PlanReport) -> str:
    """The rows and time that the plan may take. Empty if nothing is to run, or no state was read."""
    total = report.estimate
    if total is None:
        return ""
    if total.seconds is None:
        return "Rows and time are unknown: no earlier apply has measured these models."
    rows = "" if total.rows is None else f"{words.counted(total.rows, 'row')} and "
    message = f"Estimated from earlier applies: {rows}{_time(total)}."
    if total.unknown_seconds:
        message += f" That leaves out {words.counted(len(total.unknown_seconds), 'model')}, never measured."
    if uncounted := len(total.unknown_rows) - len(total.unknown_seconds):
        message += f" The rows of {words.counted(uncounted, 'model')} are unknown."
    return message


def draw_summary(page: Page, report: PlanReport, *, verbose: bool) -> None:
    limit = None if verbose else MAX_ROWS
    changes = [] if words.is_first_build(report) else [*filter(None, map(_schema_change, report.models))]
    if not words.is_first_build(report):
        page.heading("Schema changes" if changes else "Schema changes: none")
    for change in changes[:limit]:
        page.line(change, lead="  ", hang="    ")
    if limit and len(changes) > limit:
        page.line(f"and {len(changes) - limit:,} more, which --verbose lists", lead="  ")
    if reached := [e.name for e in report.models if not e.edited and e.category is not Category.UNAFFECTED]:
        page.heading(f"Reached downstream: {words.counted(len(reached), 'model')}")
        page.line(words.listed(reached, limit), "cyan", lead="  ")

    running = [entry for entry in report.models if entry.interval_count]
    if report.estimate is None or report.estimate.seconds is None:
        return
    if limit and len(running) > limit:
        running.sort(key=lambda entry: -((entry.estimate and entry.estimate.seconds) or 0))
    rows = [((entry.name, _amount(entry), *_figures(entry.estimate)), "") for entry in running[:limit]]
    page.table(("Estimate", "runs", "rows", "time"), rows)
    if len(rows) < len(running):
        page.line(f"and {len(running) - len(rows):,} more, which --verbose lists", lead="  ")


def model_text(entry: ModelEntry, *, width: int) -> Text:
    """One model in full: its edit, the paths by which the change reaches it, and its work."""
    page = Page(width)
    page.line(words.judged(entry), f"bold {STYLES[entry.category]}")
    for finding in entry.findings:
        draw_finding(page, finding, "  ", whole=True)
    if paths := words.paths(entry, {}, whole=True):
        page.heading("Reached by")
        for path in paths:
            page.line(path, lead="  ", hang="    ")
    page.gap()
    rows, time = _figures(entry.estimate)
    facts = {
        "Columns": words.column_changes(entry.columns, whole=True),
        "Not reached": words.reads(entry, {}, whole=True),
        "Not understood": entry.not_understood,
        "Action": f"{words.action(entry)}. {entry.reason}",
        "Runs": "" if entry.unit == "run" else words.spans(entry.intervals),
        "Copies": "" if entry.unit == "run" else words.spans(entry.carried),
        "Estimate": f"rows {rows}, time {time}" if entry.interval_count else "",
        "Audits on stored data": words.listed(entry.audits),
    }
    for label, fact in (*facts.items(), *(("Warning", warning) for warning in entry.warnings)):
        if fact:
            page.line(f"{label}: {fact}", hang="  ")
    diff = _diff(entry, page.width)
    page.heading(f"SQL diff of {entry.path or entry.name}" if diff else "Its own query is unchanged.")
    return Text("\n").join([page.text(), *diff])


def list_text(title: str, rows: Sequence[tuple[str, str]], *, width: int) -> Text:
    """Keys to type, each with its meaning."""
    page, widest = Page(width), max(len(key) for key, _ in rows)
    if title:
        page.line(title, "bold")
    for key, meaning in rows:
        page.line(meaning, lead=f"  {key:>{widest}}  ", hang=" " * (widest + 6))
    return page.text()


def _schema_change(entry: ModelEntry) -> str:
    if entry.category in (Category.ADDED, Category.REMOVED):
        return f"{entry.name}: the model is {entry.category.value}"
    columns = [column for column in entry.columns if column.change is not ColumnChange.MODIFIED]
    changes = [
        entry.old_name and f"renamed from {entry.old_name}",
        words.column_changes(columns, whole=False),
    ]
    return f"{entry.name}: {'; '.join(filter(None, changes))}" if any(changes) else ""


def _amount(entry: ModelEntry) -> str:
    return words.amount(entry.interval_count, entry.unit, at_most=entry.may_shrink)


def _figures(estimate: Estimate | None) -> tuple[str, str]:
    estimate = estimate or Estimate()
    return "unknown" if estimate.rows is None else f"{estimate.rows:,}", _time(estimate)


def _time(estimate: Estimate) -> str:
    if estimate.seconds is None:
        return "unknown"
    return "under 1 s" if estimate.seconds < 1 else words.duration(estimate.seconds)


def _diff(entry: ModelEntry, width: int) -> list[Text]:
    """The SQL diff of a model. It bypasses `Page`, which would take the indentation away."""
    old, new = ((sql or "").expandtabs(4).splitlines() for sql in (entry.old_sql, entry.new_sql))
    drawn = []
    for number, line in enumerate(islice(unified_diff(old, new, lineterm=""), 2, None)):
        sign, style = line[0], _DIFF_STYLES.get(line[0], "")
        if sign != "@":
            drawn += [
                Text(f"{sign} {part}".rstrip(), style) for part in chop_cells(clean(line[1:]), width - 2)
            ]
        elif number:
            drawn.append(Text("  ...", style))
    return drawn
