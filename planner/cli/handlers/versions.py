"""Runs `contracts versions`, `add-version`, `set-latest` and `check-pins`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from planner.cli.terminal import emit, progress, width
from planner.contracts.versions.commands import add_version as add
from planner.contracts.versions.commands import check_pins as check
from planner.contracts.versions.commands import set_latest as move
from planner.contracts.versions.commands import versions as listed
from planner.contracts.versions.text import edit_text, pins_text, versions_text
from planner.domain.request import location_of


def versions(
    name: str | None, execution_time: str | None, form: str, output: Path | None, **location: Any
) -> None:
    report = listed(name, location_of(**location), execution_time=execution_time, progress=progress)
    emit(report, lambda: versions_text(report, width=width()), form, output)
    sys.exit(0 if report.passed else 1)


def add_version(name: str, form: str, output: Path | None, **location: Any) -> None:
    report = add(name, location_of(**location), progress=progress)
    emit(report, lambda: edit_text(report, width=width()), form, output)


def set_latest(name: str, version: str, form: str, output: Path | None, **location: Any) -> None:
    report = move(name, version, location_of(**location), progress=progress)
    emit(report, lambda: edit_text(report, width=width()), form, output)


def check_pins(
    file: Path, root: Path, dialect: str, execution_time: str | None, form: str, output: Path | None
) -> None:
    report = check(file, root, dialect=dialect, execution_time=execution_time)
    emit(report, lambda: pins_text(report, width=width()), form, output)
    sys.exit(0 if report.passed else 1)
