"""`contracts`, with `init` and `validate`."""

from __future__ import annotations

import click

from planner.cli.checks import check, history


@click.group(commands=[check, history])
def contracts() -> None:
    """Write, validate and check the contracts in contracts/."""
