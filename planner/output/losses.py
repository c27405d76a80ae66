"""What every format says of history that is at stake."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from planner.documents.plan import LossEntry, Outcome, PlanReport
from planner.domain.verdicts import Settlement
from planner.output import words
from planner.output.page import Page

FOLLOWS: Final = "If a recomputed table picks up late rows, these also run for the intervals that read them"

_SETTLED: Final = {
    Settlement.KEPT: "The old rows were kept, as decided.",
    Settlement.ACCEPTED: "The loss was accepted.",
    Settlement.PRESERVED: "The old rows were kept, since the edit is not known to change them.",
}


class LossSection(NamedTuple):
    title: str
    is_stop: bool
    sentences: list[str]


def sections(losses: Sequence[LossEntry], outcome: Outcome | None) -> Iterator[LossSection]:
    """`losses` are those that nobody has decided on."""
    if losses:
        is_stop = outcome is not None and outcome.status == "stopped"
        title = "History that would be lost" if is_stop else "History that a promotion to prod would lose"
        yield LossSection(title, is_stop, [loss.message for loss in losses])
    if outcome and outcome.history:
        settled = [f"{each.message} {_SETTLED[each.settled]}" for each in outcome.history if each.settled]
        yield LossSection("History that was at stake", False, settled)


def ways_out(losses: Sequence[LossEntry]) -> list[str]:
    """For the command line."""
    if not losses:
        return []
    ways = ["Choose for each model, and say why with --reason. For a saved plan, save it again with these."]
    if keepable := [loss for loss in losses if loss.can_keep]:
        ways.append(
            f"To keep the old rows there, with NULL in new columns: {_flags('keep-history', keepable)}"
        )
    if others := [loss for loss in losses if not loss.can_keep]:
        ways.append(
            f"To keep the whole old table, and change it in place: {_flags('forward-only-model', others)}"
        )
    ways.append(f"To let the rows go: {_flags('accept-loss', losses)}")
    return [*ways, "If a model's past never matters, list it under `recomputable` in planner.yaml."]


def draw_history(page: Page, losses: Sequence[LossEntry], outcome: Outcome | None, *, advise: bool) -> None:
    for section in sections(losses, outcome):
        page.heading(section.title, "bold red" if section.is_stop else "bold yellow")
        for sentence in section.sentences:
            page.line(sentence, lead="  ", hang="    ")
    if advise and losses:
        opening, *ways = ways_out(losses)
        page.heading(opening, "")
        for way in ways:
            page.line(way, lead="  ", hang="    ")


def followers(report: PlanReport, limit: int | None) -> str:
    return words.listed([entry.name for entry in report.models if entry.may_follow], limit)


def _flags(flag: str, losses: Sequence[LossEntry]) -> str:
    return " ".join(f"--{flag} {shlex.quote(loss.model)}" for loss in losses)
