"""The flags and help of `planner compare`."""

from __future__ import annotations

from typing import Any

import click

from planner.cli import options


@click.command(epilog=options.ENV_DEFAULT)
@options.environment
@options.location
@click.option("--execution-time", metavar="TIME", help="Has no effect: only stored data is compared.")
@click.option(
    "--samples",
    type=click.IntRange(0, 100),
    metavar="N",
    help="Show N differing rows of each kind, and the range of text columns. "
    "[default: 3 for text at a terminal, otherwise 0]",
)
@click.option("-v", "--verbose", is_flag=True, help="Show every interval and column.")
@options.rich_reporting
def compare(**arguments: Any) -> None:
    """Compare ENV's data with production's, and judge it by the gates in planner.yaml.

    It compares the models as the two environments hold them, and writes nothing. The exit status is 1
    if a gate fails or cannot run, or if a model cannot be read.
    """
    from planner.cli.handlers import compare as handlers

    handlers.compare(**arguments)
