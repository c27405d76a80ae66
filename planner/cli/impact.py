"""`impact`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from planner.cli import options
from planner.cli.terminal import emit, progress, width


@click.command()
@click.argument("name", metavar="MODEL[.COLUMN]", required=False)
@click.option("--upstream", is_flag=True, help="Show what it reads, back to the sources.")
@click.option(
    "--unread", is_flag=True, help="List the columns that no model reads: of MODEL, or of all models."
)
@options.location
@click.option("-v", "--verbose", is_flag=True, help="Show every model, and longer paths.")
@options.rich_reporting
def impact(name: str | None, form: str, output: Path | None, verbose: bool, **flags: Any) -> None:
    """Show what depends on a model or a column. It needs no warehouse.

    It lists the columns that take their value from it, the models whose rows it decides and the audits
    that read it, each with its path.
    """
    from planner.impact.command import impact as look_up
    from planner.impact.text import impact_text

    report = look_up(name, progress=progress, **flags)
    emit(report, lambda: impact_text(report, width=width(), verbose=verbose), form, output)
