"""`verify`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from planner.cli import options
from planner.cli.terminal import emit, progress, width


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
@click.option("--all", "everything", is_flag=True, help="Check every reused or carried interval.")
@click.option("--with-side-effects", is_flag=True, help="Also run Python models, and models' statements.")
@options.reporting
def verify(
    environment: str | None,
    sample: int | None,
    everything: bool,
    form: str,
    output: Path | None,
    **flags: Any,
) -> None:
    """Recompute what was reused or carried, and compare.

    It checks the models as ENV holds them, whatever the project's files say, and writes only scratch
    tables. The exit status is 1 if something differs, if a check fails to run, or if --select-model names
    a model that is skipped or selects only such models.
    """
    if everything and sample:
        raise click.UsageError("Pass either --sample or --all.")

    from planner.planning.output.verification import verify_text
    from planner.planning.verify import SAMPLE
    from planner.planning.verify import verify as check

    report = check(environment, sample=None if everything else sample or SAMPLE, progress=progress, **flags)
    emit(report, lambda: verify_text(report, width=width()), form, output)
    sys.exit(0 if report.passed else 1)
