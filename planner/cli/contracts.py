"""The `planner contracts` group, with the flags and help of `init` and `validate`."""

from __future__ import annotations

from typing import Any

import click

from planner.cli import options
from planner.cli.checks import check, history
from planner.cli.listing import SectionedGroup
from planner.cli.versions import add_version, check_pins, set_latest, versions


@click.command()
@click.argument("model")
@click.option(
    "--name", metavar="NAME", help="Its name in the registry. [default: the model's, without the schema]"
)
@click.option("--owner", metavar="TEAM", help="Who answers for it. [default: the model's owner]")
@options.location
@options.reporting
def init(**arguments: Any) -> None:
    """Write a first contract from a model, and register it.

    It promises the model's columns, types and grain, and what its audits enforce.
    """
    from planner.cli.handlers import contract_init as handlers

    handlers.init(**arguments)


@click.command()
@click.option(
    "--against", metavar="REF", help="Also judge each change since the merge base with this git ref."
)
@click.option("--skip-models", is_flag=True, help="With --against, read the folder contracts alone.")
@options.location
@click.option("--execution-time", metavar="TIME", help="The time to take for now, by which waivers expire.")
@options.reporting
def validate(**arguments: Any) -> None:
    """Check that registry, files and changelog agree.

    With --against it computes the bump that each change needs, and holds the edited models to their
    contracts. It needs no warehouse. The exit status is 1 if something is wrong.
    """
    from planner.cli.handlers import contracts as handlers

    handlers.validate(**arguments)


@click.group(
    cls=SectionedGroup,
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
