"""The flag and the step by which a command sends its findings to a webhook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from planner.cli.terminal import progress

if TYPE_CHECKING:
    from pydantic import BaseModel

webhook = click.option(
    "--webhook-env",
    metavar="VARIABLE",
    help="Post findings to the URL in this environment variable. [default: PLANNER_WEBHOOK_URL, if set]",
)


def notify(
    variable: str | None, event: str, summary: str, findings: Sequence[str], report: BaseModel | None = None
) -> None:
    """With no findings nothing is sent. A fault of the webhook is a warning, and changes no status."""
    from planner.output.webhook import Notice, WebhookError, webhook_in
    from planner.output.words import counted

    try:
        target = webhook_in(variable)
    except WebhookError as error:
        progress(f"Warning: the webhook is not used. {error}")
        return
    if target is None or not findings:
        return
    delivery = target.send(
        Notice(event, summary, findings, report.model_dump(mode="json") if report else None)
    )
    if delivery.problem:
        attempts = counted(delivery.attempts, "attempt")
        progress(f"Warning: the findings did not reach the webhook in {attempts}: {delivery.problem}.")
    else:
        progress("Sent the findings to the webhook.")
