"""The flags and help of `planner impact`."""

from __future__ import annotations

from typing import Any

import click

from planner.cli import options


@click.command()
@click.argument("name", metavar="MODEL[.COLUMN]", required=False)
@click.option("--upstream", is_flag=True, help="Show what it reads, back to the sources.")
@click.option(
    "--unread", is_flag=True, help="List the columns that no model reads: of MODEL, or of all models."
)
@options.location
@click.option("-v", "--verbose", is_flag=True, help="Show every model, and longer paths.")
@options.rich_reporting
def impact(**arguments: Any) -> None:
    """Show what depends on a model or a column. It needs no warehouse.

    It lists the columns that take their value from it, the models whose rows it decides and the audits
    that read it, each with its path.
    """
    from planner.cli.handlers import impact as handlers

    handlers.impact(**arguments)
