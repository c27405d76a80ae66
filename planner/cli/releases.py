"""The flags and help of `planner releases` and `rollback`."""

from __future__ import annotations

from typing import Any

import click

from planner.cli import options


@click.command(epilog=options.ENV_DEFAULT)
@click.argument("release", required=False)
@options.location
@click.option("--environment", metavar="ENV", help="Whose releases to list.")
@click.option("--model", metavar="MODEL", help="Only the releases that changed this model.")
@click.option("--column", metavar="MODEL.COLUMN", help="Say when this column's logic last changed.")
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help=f"How many to list. [default: {options.LISTED}]"
)
@click.option("--all", "everything", is_flag=True, help="List all of them.")
@options.reporting
@options.webhook
def releases(**arguments: Any) -> None:
    """List the releases in the ledger, or show one.

    The exit status is 1 if the environment's current release did not finish.
    """
    from planner.cli.handlers import releases as handlers

    handlers.releases(**arguments)


@click.command()
@click.argument("release", required=False)
@options.location
@options.clock
@click.option(
    "--undo", metavar="RELEASE", help="Name the bad release instead, to return to the one before it."
)
@click.option(
    "--environment",
    type=click.Choice(["prod"], case_sensitive=False),
    help="Only production is rolled back. If default_target_environment is another, pass this or a release.",
)
@click.option("-y", "--yes", is_flag=True, help="Roll back without asking.")
@click.option("--dry-run", is_flag=True, help="Show the way back, and change nothing.")
@click.option("--reason", metavar="TEXT", help="Why. It is recorded in the ledger.")
@options.history
@click.option(
    "--force-repair",
    "forced",
    metavar="MODEL",
    multiple=True,
    help="Repair this model although its restatement is disabled.",
)
@options.reporting
@options.webhook
def rollback(**arguments: Any) -> None:
    """Return production to RELEASE, and repair what was written since.

    With no RELEASE it undoes the last change, or finishes a rollback that was interrupted. It reads the
    old code from SQLMesh's state, whatever the project's files say. The exit status is 1 if it is refused,
    declined or stopped before it loses history, or if wrong rows remain.
    """
    from planner.cli.handlers import releases as handlers

    handlers.rollback(**arguments)
