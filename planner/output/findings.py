"""One finding: its place, its sentence, its rule, and the old and new expression."""

from __future__ import annotations

from itertools import takewhile
from typing import Final

from planner.documents.plan import FindingEntry
from planner.output import words
from planner.output.escaping import one_line
from planner.output.page import Page, measure

CONTEXT: Final = 24
"""Characters kept before the first difference between two long expressions."""


def draw_finding(page: Page, finding: FindingEntry, lead: str, *, whole: bool) -> None:
    place, sentence = words.place(finding), f"{finding.message} [{finding.rule}]"
    if place and measure(f"{lead}{place}  {sentence}") > page.width:
        page.line(place, "cyan", lead=lead)
        page.line(sentence, lead=lead + "  ")
    else:
        page.line(f"{place}  {sentence}", lead=lead, hang=lead + "  ")

    old, new = one_line(finding.old or ""), one_line(finding.new or "")
    if old == new:
        return
    if not whole:
        old, new = _excerpts(old, new, 2 * max(page.width - len(lead) - 10, CONTEXT))
    for sign, text, style in (("-", old, "red"), ("+", new, "green")):
        if text:
            page.line(text, style, lead=f"{lead}  {sign} ", hang=f"{lead}    ")


def _excerpts(old: str, new: str, length: int) -> tuple[str, str]:
    """At most about `length` characters of each, from just before the point at which they part."""
    if max(len(old), len(new)) <= length:
        return old, new
    shared = list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
    start = max(len(shared) - CONTEXT, 0)

    def excerpt(text: str) -> str:
        return (
            ("..." if start else "")
            + text[start : start + length]
            + ("..." if text[start + length :] else "")
        )

    return excerpt(old), excerpt(new)
