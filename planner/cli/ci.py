"""The flags and help of `planner ci`."""

from __future__ import annotations

from typing import Any

import click

from planner.cli import options


@click.command()
@options.location
@options.clock
@click.option(
    "--production-branch",
    metavar="NAME",
    help="The branch that is promoted, and whose rules apply. [default: the repository's default branch]",
)
@options.allowances
@options.skips
@options.reporting
def ci(**arguments: Any) -> None:
    """Check a pull request, promote a merge or clean up, as a GitHub Actions event asks.

    The exit status is 1 if a check failed, a review is awaited or a promotion was stopped.
    """
    from planner.cli.handlers import ci as handlers

    handlers.ci(**arguments)
