"""The rules, as `planner explain` prints them."""

from __future__ import annotations

from rich.text import Text

from planner.documents.plan import RuleEntry, RulesReport
from planner.output.page import Cell, Page


def rules_text(report: RulesReport, *, width: int, in_full: bool) -> Text:
    page = Page(width)
    if in_full:
        for rule in report.rules:
            _describe(page, rule)
        return page.text()
    longest = max(len(rule.id) for rule in report.rules)
    for rule in report.rules:
        page.row([Cell(rule.id, longest, "bold"), Cell(rule.summary, max(page.width - longest - 2, 20))])
    page.heading("`planner explain RULE` says more, with an example.", "dim")
    return page.text()


def _describe(page: Page, rule: RuleEntry) -> None:
    page.heading(f"{rule.id} (usually {rule.category.replace('_', '-')})")
    page.line(rule.summary)
    for paragraph in filter(None, rule.explanation.split("\n\n")):
        page.heading(paragraph, "")
    for example in rule.examples:
        for title, code in (("Before", example.before), ("After", example.after)):
            page.heading(f"{title}, in {example.path}:" if code else f"{title}: no {example.path}")
            for line in code.strip("\n").splitlines():
                page.line(line.strip(), lead=" " * (2 + len(line) - len(line.lstrip())))
