"""The flags and help of `planner contracts check` and `contracts history`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from planner.cli import options
from planner.cli.options import LISTED


@click.command(epilog=options.ENV_DEFAULT)
@click.argument("name")
@click.option("--environment", metavar="ENV", help="Check the table of this environment.")
@click.option(
    "--data",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Check this CSV, Parquet or JSON Lines file instead of the table.",
)
@click.option(
    "--references",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="With --data: the folder of the files that it refers to, each named after its contract or model.",
)
@click.option(
    "--quarantine", is_flag=True, help="Set failing rows aside with their reasons, and pass on the rest."
)
@click.option(
    "--into",
    metavar="DIR|SCHEMA",
    help="Where --quarantine writes. [default: quarantine/; for a table, planner_quarantine]",
)
@click.option("--encoding", metavar="NAME", help="That of text files, such as cp1252, if it is not Unicode.")
@click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The decimal mark, if a CSV file does not show it.",
)
@click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy"]),
    help="How to read 01/02/2024, if a file does not show it.",
)
@options.location
@options.clock
@options.webhook
@click.option("-v", "--verbose", is_flag=True, help="Show the checks that passed too.")
@options.reporting
def check(**arguments: Any) -> None:
    """Test the promises of contract NAME on its table, or on a file.

    NAME is a name in the registry, such as orders, or orders@1 for one major version. The run is
    recorded. The exit status is 1 if a promise is broken, also with --quarantine.
    """
    from planner.cli.handlers import checks as handlers

    handlers.check(**arguments)


@click.command()
@click.argument("name", required=False)
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help=f"How many to list. [default: {LISTED}]"
)
@click.option("--all", "everything", is_flag=True, help="List all of them.")
@options.location
@options.reporting
def history(**arguments: Any) -> None:
    """List the recorded checks, of all contracts or of NAME, latest first."""
    from planner.cli.handlers import checks as handlers

    handlers.history(**arguments)
