"""The notices about history that an apply or a rollback would lose."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import Final

from planner.documents.plan import LossEntry, Outcome
from planner.domain.verdicts import Settlement
from planner.output.notices import Notice, notes

_CHOOSE: Final = (
    "Choose for each model, and say why with --reason. For a saved plan, save it again with these."
)
_SETTLED: Final = {
    Settlement.KEPT: "The old rows were kept, as decided.",
    Settlement.ACCEPTED: "The loss was accepted.",
    Settlement.PRESERVED: "The old rows were kept, since the edit is not known to change them.",
}


def loss_notices(losses: Sequence[LossEntry], outcome: Outcome | None, *, advise: bool) -> list[Notice]:
    """Nobody has decided on `losses` yet. With `advise`, a last notice names the flags that settle them."""
    is_stop = outcome is not None and outcome.status == "stopped"
    title = "History that would be lost" if is_stop else "History that a promotion to prod would lose"
    history = outcome.history if outcome else []
    settled = (f"{each.message} {_SETTLED[each.settled]}" for each in history if each.settled)
    return [
        Notice(title, "bad" if is_stop else "warning", notes(loss.message for loss in losses)),
        Notice("History that was at stake", "warning", notes(settled)),
        Notice(_CHOOSE, "context", notes(_ways_out(losses) if advise and losses else ())),
    ]


def _ways_out(losses: Sequence[LossEntry]) -> Iterator[str]:
    if keepable := [loss for loss in losses if loss.can_keep]:
        yield f"To keep the old rows there, with NULL in new columns: {_flags('keep-history', keepable)}"
    if others := [loss for loss in losses if not loss.can_keep]:
        yield f"To keep the whole old table, and change it in place: {_flags('forward-only-model', others)}"
    yield f"To let the rows go: {_flags('accept-loss', losses)}"
    yield "If a model's past never matters, list it under `recomputable` in planner.yaml."


def _flags(flag: str, losses: Sequence[LossEntry]) -> str:
    return " ".join(f"--{flag} {shlex.quote(loss.model)}" for loss in losses)
