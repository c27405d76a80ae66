"""Reports as GitHub's Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from planner.render import ci, comparison, consumers, impact, words
from planner.render.markdown_comparison import comparison_body
from planner.render.markdown_graph import Node, graph, leaves
from planner.render.markdown_plan import plan_body, savings
from planner.render.markdown_syntax import Detail, bullets, code, fenced, fitted, prose, sentences, table
from planner.render.outcome import outcome_headline
from planner.report.ci import CiCheck, CiReport
from planner.report.comparison import CompareReport
from planner.report.documents import PlanReport
from planner.report.lineage import ImpactReport

_LEAD: Final = Detail(characters=600)
_MARKS: Final = {"passed": "✅", "failed": "❌", "waiting": "⏳", "skipped": "⚪"}


def markdown(
    report: PlanReport | ImpactReport | CompareReport | CiReport, *, limit: int | None = None
) -> str:
    """Within `limit` bytes, detail is dropped. The verdict never is."""
    if isinstance(report, CiReport):
        return fitted(_ci_lead(report), lambda detail: _ci_body(report, detail), limit)
    if isinstance(report, ImpactReport):
        return fitted([_heading(impact.headline(report))], lambda detail: _impact_body(report, detail), limit)
    if isinstance(report, CompareReport):
        lead = [_heading(comparison.verdict(report))]
        return fitted(lead, lambda detail: comparison_body(report, detail, fold=False), limit)
    lead = [_heading(words.verdict(report)), savings(report), _owners(report)]
    if report.outcome:
        lead.insert(0, _heading(outcome_headline(report)))
    return fitted(lead, lambda detail: plan_body(report, detail), limit)


def _heading(sentence: str) -> str:
    return f"### {prose(_LEAD.cut(sentence))}"


def _owners(report: PlanReport) -> str:
    """In the lead, so that it outlasts the detail."""
    return prose(Detail(characters=4000).cut(consumers.owners(report.consumers, 40)))


def _ci_lead(report: CiReport) -> list[str]:
    lead = [f"### {ci.headline(report)}"]
    if report.plan:
        done = ci.work_done(report.plan) if report.plan.outcome else ""
        lead += [f"{savings(report.plan)} {done}".strip(), prose(_LEAD.cut(words.verdict(report.plan)))]
        lead.append(_owners(report.plan))
    return [*lead, prose(ci.advice(report))]


def _ci_body(report: CiReport, detail: Detail) -> Iterator[str]:
    def row(check: CiCheck) -> list[str]:
        return [
            ci.CHECKS[check.name],
            f"{_MARKS[check.status]} {check.status}",
            prose(detail.cut(check.summary)),
        ]

    yield table(("Check", "Result", ""), report.checks, row, Detail())
    for check in report.checks:
        yield sentences(ci.CHECKS[check.name], check.details, detail)
        if check.error:
            yield fenced(detail.cut(check.error))
    yield sentences(ci.LOOSENED, report.rule_changes, detail)
    yield sentences("Warnings", report.warnings, detail)
    if report.plan:
        yield from plan_body(report.plan, detail, advise=False)
    facts = {
        "Commit": report.commit and report.commit[:7],
        "Project": report.project if report.project != "." else None,
        "Gateway": report.gateway,
    }
    footer = [f"{label} {code(detail.cut(fact))}" for label, fact in facts.items() if fact]
    if report.run_url and re.fullmatch(r"https?://[\w./:-]+", report.run_url):
        footer.append(f"[Log and summary]({report.run_url})")
    yield " · ".join(footer)


def _impact_body(report: ImpactReport, detail: Detail) -> Iterator[str]:
    def item(entry: impact.Item) -> str:
        if not entry.notes:
            return prose(detail.cut(entry.label))
        notes = bullets(entry.notes, lambda note: code(detail.cut(note)), detail)
        return f"{prose(detail.cut(entry.label))}\n{notes}"

    if report.question != "unread":
        yield graph(_reached(report))
    for title, items in impact.sections(report, whole=detail.items is None):
        yield f"**{title}**"
        yield bullets(items, item, detail)


def _reached(report: ImpactReport) -> list[Node]:
    """The subject, and then the nearest."""
    parents = {model.name: model.parents for model in report.lineage.models}
    nodes = {}
    if subject := report.subject:
        nodes[subject.model] = Node(
            subject.model, subject.column or "the whole model", "blue", parents.get(subject.model, ())
        )
    for model, links in words.grouped(report.links, lambda link: link.model).items():
        by_rows = any(link.dependence == "rows" for link in links)
        note = words.listed([link.column or "its rows" for link in links], 1)
        nodes.setdefault(model, Node(model, note, "red" if by_rows else "yellow", parents.get(model, ())))
    return [*nodes.values(), *leaves(report.consumers, lambda _: "yellow")]
