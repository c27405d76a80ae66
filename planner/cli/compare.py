"""`compare`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Final

import click

from planner.cli import options
from planner.cli.terminal import emit, progress, width

_AT_A_TERMINAL: Final = 3


@click.command(epilog=options.ENV_DEFAULT)
@options.environment
@options.location
@click.option("--execution-time", metavar="TIME", help="Has no effect: only stored data is compared.")
@click.option(
    "--samples",
    type=click.IntRange(0, 100),
    metavar="N",
    help="Show N differing rows of each kind, and the range of text columns. "
    "[default: 3 for text at a terminal, otherwise 0]",
)
@click.option("-v", "--verbose", is_flag=True, help="Show every interval and column.")
@options.rich_reporting
def compare(
    environment: str | None,
    execution_time: str | None,
    samples: int | None,
    verbose: bool,
    form: str,
    output: Path | None,
    **flags: Any,
) -> None:
    """Compare ENV's data with production's, and judge it by the gates in planner.yaml.

    It compares the models as the two environments hold them, and writes nothing. The exit status is 1
    if a gate fails or cannot run, or if a model cannot be read.
    """
    from planner.compare.command import compare as run
    from planner.compare.text import comparison_text

    if samples is None:
        samples = _AT_A_TERMINAL if form == "text" and output is None and sys.stdout.isatty() else 0
    report = run(environment, samples=samples, progress=progress, **flags)
    emit(report, lambda: comparison_text(report, width=width(), verbose=verbose), form, output)
    sys.exit(0 if report.passed else 1)
