"""The flags and help of `planner plan` and `apply`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from planner.cli import options
from planner.cli.options import GRAVITY


class _Category(click.Choice):  # type: ignore[type-arg]
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # Reports for people spell them with a hyphen.
        return super().convert(value.replace("-", "_"), param, ctx)


@click.command(epilog=options.ENV_DEFAULT)
@options.project
@click.option(
    "--against", metavar="REF", help="Compare with the merge base of this git ref. It needs no warehouse."
)
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=options.writable,
    help="Save the plan to this file, for `apply --plan`.",
)
@click.option(
    "--fail-on",
    metavar="CATEGORY",
    multiple=True,
    type=_Category(GRAVITY),
    help="Exit with 1 if a model has this category or a graver one. "
    f"From mild to grave: {', '.join(GRAVITY)}. It can be repeated.",
)
@options.planning
@options.rich_reporting
def plan(**arguments: Any) -> None:
    """Show what changed, whom it reaches and what must run."""
    from planner.cli.handlers import planning as handlers

    handlers.plan(**arguments)


@click.command(epilog=options.ENV_DEFAULT)
@options.project
@click.option("-y", "--yes", is_flag=True, help="Apply without asking.")
@click.option(
    "--plan",
    "saved",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Run this saved plan in its own environment, without asking, unless something has moved since.",
)
@options.planning
@options.rich_reporting
def apply(**arguments: Any) -> None:
    """Plan, ask, backfill and promote.

    At the prompt you can open a model, force a rebuild, make a change forward-only, narrow the dates
    or save the plan. Nothing is written before you approve.
    """
    from planner.cli.handlers import planning as handlers

    handlers.apply(**arguments)
