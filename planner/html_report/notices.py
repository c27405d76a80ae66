"""What a reviewer of a plan must not miss, each note once with the models that it is about."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from planner.contracts import text as contracts
from planner.documents.plan import FindingEntry, PlanReport
from planner.output import consumers, losses, words
from planner.planning.output.approval import consequence, justification


class Note(NamedTuple):
    text: str
    models: list[str]


class Notice(NamedTuple):
    title: str
    tone: str
    notes: list[Note]


def notices(report: PlanReport) -> list[Notice]:
    models = report.models
    stale = "It would keep the old table, although the data can change. This plan does not."
    follows = "It also runs for the intervals in which a recomputed table upstream picks up late rows."
    warnings = [*report.warnings, *(report.outcome.warnings if report.outcome else ())]
    hit = consumers.hit(report.consumers)
    kept = contracts.tested(report.contracts)
    found = [
        *(
            _notice(each.title, "bad" if each.is_stop else "warning", ((text, "") for text in each.sentences))
            for each in losses.sections(report.losses, report.outcome)
        ),
        _notice("To go on", "context", ((way, "") for way in losses.ways_out(report.losses))),
        *(
            _notice(group.title, group.tone, ((_sentence(each), "") for each in group.findings))
            for group in (*contracts.data_groups(report.contracts), *contracts.cautions(report.contracts))
        ),
        _notice(contracts.CHANGED, "context", ((line, "") for line in contracts.revisions(report.contracts))),
        _notice("Contracts", "good", [(kept, "")] if kept else []),
        _notice(
            consumers.HIT,
            "bad" if any(entry.status == "broken" for entry in hit) else "warning",
            ((f"{consumers.label(entry)}: {consumers.effect(entry)}", entry.model) for entry in hit),
        ),
        _notice(consumers.MIGRATIONS, "context", ((consumers.migration(m), "") for m in report.migrations)),
        _notice(
            "SQLMesh alone would leave stale data",
            "warning",
            ((stale, e.name) for e in models if e.stock_misses),
        ),
        _notice(
            "History", "warning", ((f"{consequence(d)} {justification(d)}", "") for d in report.decisions)
        ),
        _notice(
            "Warnings",
            "warning",
            [*((text, "") for text in warnings), *((text, e.name) for e in models for text in e.warnings)],
        ),
        _notice(
            "Not understood, so taken to have changed",
            "warning",
            ((e.not_understood, e.name) for e in models if e.not_understood),
        ),
        _notice("Late rows", "context", ((follows, e.name) for e in models if e.may_follow)),
        _notice(
            "Came due since the plan was saved, and runs too",
            "context",
            (("once" if d.unit == "run" else words.spans(d.intervals), d.name) for d in report.came_due),
        ),
    ]
    return [notice for notice in found if notice.notes]


def _sentence(finding: FindingEntry) -> str:
    return f"{words.place(finding)} {finding.message} [{finding.rule}]".strip()


def _notice(title: str, tone: str, notes: Iterable[tuple[str, str]]) -> Notice:
    groups = words.grouped(notes, lambda note: note[0])
    return Notice(
        title, tone, [Note(text, [name for _, name in same if name]) for text, same in groups.items()]
    )
