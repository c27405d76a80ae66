"""Runs `verify`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from planner.cli.terminal import emit, progress, width
from planner.planning.output.verification import verify_text
from planner.planning.verify import SAMPLE
from planner.planning.verify import verify as check


def verify(
    environment: str | None,
    sample: int | None,
    everything: bool,
    form: str,
    output: Path | None,
    **flags: Any,
) -> None:
    if everything and sample:
        raise click.UsageError("Pass either --sample or --all.")
    report = check(environment, sample=None if everything else sample or SAMPLE, progress=progress, **flags)
    emit(report, lambda: verify_text(report, width=width()), form, output)
    sys.exit(0 if report.passed else 1)
