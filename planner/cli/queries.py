"""The flags and help of `planner diff` and `explain`, which need no project."""

from __future__ import annotations

from typing import Any

import click

from planner.cli import options


@click.command()
@click.argument("old", metavar="OLD.sql")
@click.argument("new", metavar="NEW.sql")
@click.option(
    "--dialect", metavar="NAME", default="duckdb", show_default=True, help="For files that name none."
)
@click.option("--schema", metavar="FILE", help="The tables' columns, in the format of external_models.yaml.")
@options.reporting
def diff(**arguments: Any) -> None:
    """Classify the change between two queries or model files."""
    from planner.cli.handlers import queries as handlers

    handlers.diff(**arguments)


@click.command()
@click.argument("rule", required=False)
@options.reporting
def explain(**arguments: Any) -> None:
    """Say what a rule means, with an example; or list the rules."""
    from planner.cli.handlers import queries as handlers

    handlers.explain(**arguments)
