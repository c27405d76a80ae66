"""Writes a contract check, and the list of past checks, as terminal text."""

from __future__ import annotations

from collections import Counter
from typing import Final

from rich.text import Text

from planner.documents.contract_checks import CheckEntry, CheckHistory, CheckReport
from planner.output.page import GAP, Cell, Page, measure
from planner.output.words import counted, when

_STYLES: Final = {
    "failed": "red",
    "error": "red",
    "warning": "yellow",
    "skipped": "yellow",
    "passed": "green",
}
_LABEL: Final = max(map(len, _STYLES))


def check_summary(report: CheckReport) -> str:
    label, tally = f"{report.contract}@{report.version}", Counter(entry.status for entry in report.checks)
    if report.rows is None:
        return f"{label} could not be checked on {report.source}."
    checks, rows = counted(len(report.checks), "check"), counted(report.rows, "row")
    if tally["failed"]:
        share = f"{report.failing_rows:,} of {rows} failing" if report.failing_rows else rows
        return f"{report.source} breaks {label}: {tally['failed']:,} of {checks} failed, {share}."
    if tally["error"]:
        return f"{label} is not proven on {report.source}: {tally['error']:,} of {checks} could not run."
    passed = checks if tally["passed"] == len(report.checks) else f"{tally['passed']:,} of {checks}"
    return f"{report.source} keeps {label}: {passed} passed, on {rows}."


def check_findings(report: CheckReport) -> list[str]:
    found = [_sentence(entry, report) for entry in report.checks if entry.status in ("failed", "error")]
    return [*found, *filter(None, [report.error])]


def check_text(report: CheckReport, *, width: int = 80, verbose: bool = False) -> Text:
    page = Page(width)
    page.line(check_summary(report), "bold")
    page.gap()
    for status, style in _STYLES.items():
        for entry in report.checks:
            if entry.status == status and (verbose or status != "passed"):
                message = Cell(_sentence(entry, report), page.width - _LABEL - 2 - len(GAP))
                page.row([Cell(status, _LABEL + 2, style, lead="  "), message])
    if split := report.quarantine:
        page.gap()
        page.line(f"Passed on {counted(split.passed_rows, 'row')}: {split.passed}", hang="  ")
        page.line(f"Set aside {counted(split.quarantined_rows, 'row')}: {split.quarantined}", hang="  ")
    elif report.failing_rows and not report.error:
        page.gap()
        page.line("--quarantine sets the failing rows aside, each with its reasons.")
    page.gap()
    for note in report.notes:
        page.line(note, "dim")
    text = page.text()
    text.rstrip()
    return text


def history_text(history: CheckHistory, *, width: int = 80) -> Text:
    page = Page(width)
    if not history.runs:
        page.line("No check is recorded. Run `planner contracts check NAME`.")
        return page.text()
    head = ("checked (UTC)", "contract", "commit", "outcome", "failing rows")
    rows = [
        (
            when(run.checked_at),
            f"{run.contract}@{run.version}",
            f"{run.commit[:7]}{'*' if run.dirty else ''}" if run.commit else "none",
            run.outcome,
            "" if run.rows is None else f"{run.failing_rows:,} of {run.rows:,}",
        )
        for run in history.runs
    ]
    widths = [max(map(measure, column)) for column in zip(head, *rows, strict=True)]
    widths[1] = max(min(widths[1], page.width - sum(widths) + widths[1] - 4 * len(GAP)), len(head[1]))
    page.row([Cell(text, size, "bold") for text, size in zip(head, widths, strict=True)])
    for run, row in zip(history.runs, rows, strict=True):
        styles = ("", "", "", _STYLES[run.outcome], "")
        page.row([Cell(*cell) for cell in zip(row, widths, styles, strict=True)])
        faults = [entry.id for entry in run.checks if entry.status in ("failed", "error")]
        cause = run.error or ", ".join(faults[:4]) + (f" and {len(faults) - 4:,} more" if faults[4:] else "")
        detail = f"{run.source}: {cause}" if cause and run.rows is not None else cause or run.source
        page.line(detail, "dim", lead="  ")
    if any(run.commit and run.dirty for run in history.runs):
        page.gap()
        page.line("* with uncommitted changes")
    if history.total > len(history.runs):
        page.gap()
        page.line(f"These are the latest {len(history.runs):,} of {history.total:,}. --limit shows more.")
    return page.text()


def _sentence(entry: CheckEntry, report: CheckReport) -> str:
    if not entry.lines:
        return entry.message
    noun = "row" if report.source.lower().endswith((".parquet", ".pq")) else "line"
    more = ", ..." if (entry.failing_rows or 0) > len(entry.lines) else ""
    return (
        f"{entry.message} ({noun}{'s' if entry.lines[1:] else ''} {', '.join(map(str, entry.lines))}{more})"
    )
