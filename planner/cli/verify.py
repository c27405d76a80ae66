"""The flags and help of `planner verify`."""

from __future__ import annotations

from typing import Any

import click

from planner.cli import options


@click.command(epilog=options.ENV_DEFAULT)
@options.project
@click.option(
    "--select-model", "select_models", metavar="SELECTOR", multiple=True, help="Check only these models."
)
@click.option(
    "--sample",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many intervals of each model to check, spread over its history. [default: 3]",
)
@click.option("--all", "everything", is_flag=True, help="Check every reused or copied interval.")
@click.option("--with-side-effects", is_flag=True, help="Also run Python models, and models' statements.")
@options.reporting
def verify(**arguments: Any) -> None:
    """Recompute what was reused or copied, and compare.

    It checks the models as ENV holds them, whatever the project's files say, and writes only scratch
    tables. The exit status is 1 if something differs, if a check fails to run, or if --select-model names
    a model that is skipped or selects only such models.
    """
    from planner.cli.handlers import verify as handlers

    handlers.verify(**arguments)
