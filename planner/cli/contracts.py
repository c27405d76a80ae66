"""`contracts`, with `init` and `validate`."""

from __future__ import annotations

import click


@click.group()
def contracts() -> None:
    """Write, validate and check the contracts in contracts/."""
