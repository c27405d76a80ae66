"""The flags and help of `planner contracts versions`, `add-version`, `set-latest` and `check-pins`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from planner.cli import options

_time = click.option(
    "--execution-time", metavar="TIME", help="The time to take for now, by which notices end."
)


@click.command()
@click.argument("name", required=False)
@options.location
@_time
@options.reporting
def versions(**arguments: Any) -> None:
    """List versions, their readers and their deprecations.

    It needs no warehouse. The exit status is 1 if a consumer is broken, a reader has outstayed a notice,
    or a view does not follow the latest version.
    """
    from planner.cli.handlers import versions as handlers

    handlers.versions(**arguments)


@click.command("add-version")
@click.argument("name")
@options.location
@options.reporting
def add_version(**arguments: Any) -> None:
    """Start the next major version, as a prerelease.

    It copies the newest version's model and contract, for you to edit. The first time, that model also
    gets its version in its name, and a view takes the plain name. It writes files, and builds nothing.
    """
    from planner.cli.handlers import versions as handlers

    handlers.add_version(**arguments)


@click.command("set-latest")
@click.argument("name")
@click.argument("version")
@options.location
@options.reporting
def set_latest(**arguments: Any) -> None:
    """Make a version the latest, and point the view at it.

    It writes the registry and the view's file, and builds nothing.
    """
    from planner.cli.handlers import versions as handlers

    handlers.set_latest(**arguments)


@click.command("check-pins")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-p",
    "--paths",
    "root",
    metavar="DIR",
    default=".",
    type=click.Path(path_type=Path),
    help="The folder of the project that has the contracts. [default: .]",
)
@click.option("--dialect", metavar="NAME", default="duckdb", show_default=True, help="That of the queries.")
@_time
@options.reporting
def check_pins(**arguments: Any) -> None:
    """Check another repository's pins against the registry.

    FILE has the form of contracts/consumers.yml. Of the project only contracts/ is read. The exit status
    is 1 if a pin is not served, a column is not promised, or a notice has ended.
    """
    from planner.cli.handlers import versions as handlers

    handlers.check_pins(**arguments)
