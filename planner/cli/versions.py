"""`contracts versions`, `add-version`, `set-latest` and `check-pins`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from planner.cli import options
from planner.cli.terminal import emit, progress, width

_time = click.option(
    "--execution-time", metavar="TIME", help="The time to take for now, by which notices end."
)


@click.command()
@click.argument("name", required=False)
@options.location
@_time
@options.reporting
def versions(
    name: str | None,
    paths: tuple[str, ...],
    gateway: str | None,
    config: str | None,
    execution_time: str | None,
    form: str,
    output: Path | None,
) -> None:
    """List versions, their readers and their deprecations.

    It needs no warehouse. The exit status is 1 if a consumer is broken, a reader has outstayed a notice,
    or a view does not follow the latest version.
    """
    from planner.contracts.versions.commands import versions as listed
    from planner.contracts.versions.text import versions_text
    from planner.domain.request import location_of

    report = listed(
        name, location_of(paths, gateway, config), execution_time=execution_time, progress=progress
    )
    emit(report, lambda: versions_text(report, width=width()), form, output)
    sys.exit(0 if report.passed else 1)


@click.command("add-version")
@click.argument("name")
@options.location
@options.reporting
def add_version(
    name: str, paths: tuple[str, ...], gateway: str | None, config: str | None, form: str, output: Path | None
) -> None:
    """Start the next major version, as a prerelease.

    It copies the newest version's model and contract, for you to edit. The first time, that model also
    gets its version in its name, and a view takes the plain name. It writes files, and builds nothing.
    """
    from planner.contracts.versions.commands import add_version as add
    from planner.contracts.versions.text import edit_text
    from planner.domain.request import location_of

    report = add(name, location_of(paths, gateway, config), progress=progress)
    emit(report, lambda: edit_text(report, width=width()), form, output)


@click.command("set-latest")
@click.argument("name")
@click.argument("version")
@options.location
@options.reporting
def set_latest(
    name: str,
    version: str,
    paths: tuple[str, ...],
    gateway: str | None,
    config: str | None,
    form: str,
    output: Path | None,
) -> None:
    """Make a version the latest, and point the view at it.

    It writes the registry and the view's file, and builds nothing.
    """
    from planner.contracts.versions.commands import set_latest as move
    from planner.contracts.versions.text import edit_text
    from planner.domain.request import location_of

    report = move(name, version, location_of(paths, gateway, config), progress=progress)
    emit(report, lambda: edit_text(report, width=width()), form, output)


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
def check_pins(
    file: Path, root: Path, dialect: str, execution_time: str | None, form: str, output: Path | None
) -> None:
    """Check another repository's pins against the registry.

    FILE has the form of contracts/consumers.yml. Of the project only contracts/ is read. The exit status
    is 1 if a pin is not served, a column is not promised, or a notice has ended.
    """
    from planner.contracts.versions.commands import check_pins as check
    from planner.contracts.versions.text import pins_text

    report = check(file, root, dialect=dialect, execution_time=execution_time)
    emit(report, lambda: pins_text(report, width=width()), form, output)
    sys.exit(0 if report.passed else 1)
