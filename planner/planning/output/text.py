"""A plan as terminal text: the decision, then the reasons, then the work."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Final

from rich.text import Text

from planner.contracts.text import draw_contracts
from planner.documents.plan import DiffReport, FindingEntry, ModelEntry, PlanReport
from planner.domain.verdicts import Action
from planner.output import consumers, losses, words
from planner.output.findings import draw_finding
from planner.output.page import Page
from planner.planning.output.approval import draw_notes, draw_summary, estimate_sentence
from planner.planning.output.tree import STYLES, draw_tree

MAX_NAMES: Final = 6
"""In a list of models that run nothing, or that share a note."""


def plan_text(report: PlanReport, *, width: int, verbose: bool = False, summary: bool = False) -> Text:
    """`summary` adds what an approver is asked about: schema changes, reach, and each model's estimate."""
    page, models = Page(width), report.models
    limit = None if verbose else MAX_NAMES
    page.line(words.verdict(report), "bold red" if report.refusals else "bold")
    # In a first build every model has the same story, and the backfill list names them all.
    listed_only = words.is_first_build(report) and not verbose
    if models and not listed_only:
        draw_tree(page, models, report.consumers, verbose=verbose)
    _backfill(page, models, limit, everything=listed_only)
    if following := losses.followers(report, limit):
        page.line(f"{losses.FOLLOWS}: {following}.", "dim", lead="  ", hang="    ")
    draw_contracts(page, report.contracts, verbose=verbose)
    _consumers(page, report)

    unknown = ((entry.not_understood, entry.name) for entry in models if entry.not_understood)
    _notes(page, "Not understood, so taken to have changed", unknown, limit)
    if missed := [entry.name for entry in models if entry.stock_misses]:
        page.heading("SQLMesh alone would leave stale data", "bold yellow")
        them = "this table" if len(missed) == 1 else f"these {len(missed):,} tables"
        page.line(f"It would keep {them}, although the data can change. This plan does not.", lead="  ")
        page.line(words.listed(missed, limit), "cyan", lead="    ")
    audits = ((words.listed(entry.audits), entry.name) for entry in models if entry.audits)
    _notes(page, "Audits to run on stored data", audits, limit)
    warnings = [(warning, entry.name) for entry in models for warning in entry.warnings]
    _notes(page, "Warnings", [*((w, "") for w in report.warnings), *warnings], limit, "bold yellow")
    draw_notes(page, report)
    _refusals(page, report.refusals)
    if summary:
        draw_summary(page, report, verbose=verbose)

    if models or report.has_changes:
        page.heading(words.totals(report))
    if estimate := estimate_sentence(report):
        page.line(estimate)
    return page.text()


def diff_text(report: DiffReport, *, width: int) -> Text:
    page, category = Page(width), report.category
    meaning = f"{words.category(category)} ({words.MEANINGS[category]})"
    page.line(f"{report.name}: {meaning}", f"bold {STYLES[category]}")
    page.gap()
    for finding in report.findings:
        draw_finding(page, finding, "", whole=True)
    page.gap()
    facts = {
        "Columns": words.column_changes(report.columns, whole=True),
        "Not understood": report.not_understood,
        "Action": f"{words.verb(report)}. {report.reason}",
        "Intervals": words.spans(report.intervals),
        "Audits to run": words.listed(report.audits),
    }
    for label, fact in (*facts.items(), *(("Warning", warning) for warning in report.warnings)):
        if fact:
            page.line(f"{label}: {fact}", hang="  ")
    return page.text()


def refusals_text(findings: Sequence[FindingEntry], *, width: int) -> Text:
    page = Page(width)
    _refusals(page, findings)
    return page.text()


def _consumers(page: Page, report: PlanReport) -> None:
    if hit := consumers.hit(report.consumers):
        page.heading(consumers.HIT, "bold yellow")
    for entry in hit:
        page.line(f"{consumers.label(entry)}{f' on {entry.model}' if entry.model else ''}", "cyan", lead="  ")
        page.line(consumers.effect(entry), lead="    ", hang="      ")
    _notes(page, consumers.MIGRATIONS, ((consumers.migration(each), "") for each in report.migrations), None)


def _refusals(page: Page, findings: Sequence[FindingEntry]) -> None:
    if findings:
        page.heading("This plan cannot be applied", "bold red")
    for finding in findings:
        draw_finding(page, finding, "  ", whole=False)


def _backfill(page: Page, models: Sequence[ModelEntry], limit: int | None, *, everything: bool) -> None:
    def work(entry: ModelEntry) -> tuple[str, str, str]:
        ours = words.amount(entry.interval_count, entry.unit, at_most=entry.may_shrink)
        return _work(entry), ours, words.amount(entry.stock_interval_count, entry.unit)

    relevant = [e for e in models if everything or _writes(e) or e.stock_interval_count]
    groups = words.grouped(sorted(relevant, key=lambda e: (not e.interval_count, not _writes(e))), work)
    rows = [
        (row, words.listed([e.name for e in group], None if everything or _writes(group[0]) else limit))
        for row, group in groups.items()
    ]
    if rows:
        page.table(("Backfill, per model", "runs", "SQLMesh alone"), rows)


def _writes(entry: ModelEntry) -> bool:
    return bool(entry.interval_count or entry.carried_count)


def _work(entry: ModelEntry) -> str:
    """What a model runs for and what it copies, as the label of its group."""
    whole = entry.unit == "run"
    run = "" if not entry.interval_count else "whole table" if whole else words.spans(entry.intervals)
    if not entry.carried_count:
        return run or ("nothing to run" if not entry.interval_count else "all intervals")
    how = "derived" if entry.action is Action.DERIVE else "copied"
    copied = f"{'table' if whole else words.intervals(entry.carried_count, entry.unit)} {how}"
    return f"{run} ({copied})" if run else f"{copied} from stored data"


def _notes(
    page: Page, title: str, notes: Iterable[tuple[str, str]], limit: int | None, style: str = "bold"
) -> None:
    """Each distinct note once, with the models that it is about."""
    groups = words.grouped(notes, lambda note: note[0])
    if groups:
        page.heading(title, style)
    for note, same in groups.items():
        names = [name for _, name in same if name]
        if len(names) == 1:
            page.line(
                note if note.startswith(f"{names[0]} ") else f"{names[0]}: {note}", lead="  ", hang="    "
            )
            continue
        page.line(note, lead="  ", hang="    ")
        if names:
            page.line(words.listed(names, limit), "cyan", lead="    ")
