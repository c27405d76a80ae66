"""Sends a command's findings to a webhook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from planner.cli.terminal import progress
from planner.domain.errors import PlannerError
from planner.output.webhook import WebhookMessage, webhook_in
from planner.output.words import counted

if TYPE_CHECKING:
    from pydantic import BaseModel


def notify(
    variable: str | None, event: str, summary: str, findings: Sequence[str], report: BaseModel | None = None
) -> None:
    """With no findings nothing is sent. A fault of the webhook is a warning, and changes no status."""
    try:
        target = webhook_in(variable)
    except PlannerError as error:
        progress(f"Warning: the webhook is not used. {error}")
        return
    if target is None or not findings:
        return
    delivery = target.send(
        WebhookMessage(event, summary, findings, report.model_dump(mode="json") if report else None)
    )
    if delivery.problem:
        attempts = counted(delivery.attempts, "attempt")
        progress(f"Warning: the findings did not reach the webhook in {attempts}: {delivery.problem}.")
    else:
        progress("Sent the findings to the webhook.")
