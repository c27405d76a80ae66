"""Runs `compare`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Final

from planner.cli.terminal import emit, progress, width
from planner.compare.command import compare as run
from planner.compare.text import comparison_text

_AT_A_TERMINAL: Final = 3


def compare(
    environment: str | None,
    execution_time: str | None,
    samples: int | None,
    verbose: bool,
    form: str,
    output: Path | None,
    **flags: Any,
) -> None:
    if samples is None:
        samples = _AT_A_TERMINAL if form == "text" and output is None and sys.stdout.isatty() else 0
    report = run(environment, samples=samples, progress=progress, **flags)
    emit(report, lambda: comparison_text(report, width=width(), verbose=verbose), form, output)
    sys.exit(0 if report.passed else 1)
