"""`contracts`, with `init` and `validate`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from planner.cli import options
from planner.cli.checks import check, history
from planner.cli.listing import Listing
from planner.cli.terminal import emit, progress, width
from planner.cli.versions import add_version, check_pins, set_latest, versions


@click.command()
@click.argument("model")
@click.option(
    "--name", metavar="NAME", help="Its name in the registry. [default: the model's, without the schema]"
)
@click.option("--owner", metavar="TEAM", help="Who answers for it. [default: the model's owner]")
@options.location
@options.reporting
def init(
    model: str,
    name: str | None,
    owner: str | None,
    paths: tuple[str, ...],
    gateway: str | None,
    config: str | None,
    form: str,
    output: Path | None,
) -> None:
    """Write a first contract from a model, and register it.

    It promises the model's columns, types and grain, and what its audits enforce.
    """
    from planner.contracts.commands import init as write
    from planner.contracts.text import written_text
    from planner.domain.request import location_of

    report = write(model, location_of(paths, gateway, config), name=name, owner=owner, progress=progress)
    emit(report, lambda: written_text(report, width=width()), form, output)


@click.command()
@click.option(
    "--against", metavar="REF", help="Also judge each change since the merge base with this git ref."
)
@click.option("--skip-models", is_flag=True, help="With --against, read the folder contracts alone.")
@options.location
@click.option("--execution-time", metavar="TIME", help="The time to take for now, by which waivers expire.")
@options.reporting
def validate(
    against: str | None,
    skip_models: bool,
    paths: tuple[str, ...],
    gateway: str | None,
    config: str | None,
    execution_time: str | None,
    form: str,
    output: Path | None,
) -> None:
    """Check that registry, files and changelog agree.

    With --against it computes the bump that each change needs, and holds the edited models to their
    contracts. It needs no warehouse. The exit status is 1 if something is wrong.
    """
    from planner.contracts.text import validation_text
    from planner.domain.request import Location
    from planner.planning.validate_contracts import validate as check_registry

    location = Location(tuple(map(Path, paths or ["."])), gateway, config)
    report = check_registry(location, against=against, execution_time=execution_time, skip_models=skip_models)
    emit(report, lambda: validation_text(report, width=width()), form, output)
    sys.exit(0 if report.passed else 1)


@click.group(
    cls=Listing,
    sections={
        "Contracts": [init, validate],
        "Data": [check, history],
        "Versions": [versions, add_version, set_latest, check_pins],
    },
)
def contracts() -> None:
    """Write, validate and check the contracts in contracts/.

    With several -p, the first project has the contracts.
    """
