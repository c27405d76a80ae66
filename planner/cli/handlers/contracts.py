"""Runs `contracts validate`, which loads SQLMesh only if it has models to check."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from planner.cli.terminal import emit, width
from planner.contracts.text import validation_text
from planner.domain.request import location_of
from planner.planning.validate_contracts import validate as check_registry


def validate(
    against: str | None,
    skip_models: bool,
    execution_time: str | None,
    form: str,
    output: Path | None,
    **location: Any,
) -> None:
    report = check_registry(
        location_of(**location), against=against, execution_time=execution_time, skip_models=skip_models
    )
    emit(report, lambda: validation_text(report, width=width()), form, output)
    sys.exit(0 if report.passed else 1)
