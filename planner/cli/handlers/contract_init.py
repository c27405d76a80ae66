"""Runs `contracts init`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from planner.cli.terminal import emit, progress, width
from planner.contracts.commands import init as write
from planner.contracts.text import written_text
from planner.domain.request import location_of


def init(
    model: str, name: str | None, owner: str | None, form: str, output: Path | None, **location: Any
) -> None:
    report = write(model, location_of(**location), name=name, owner=owner, progress=progress)
    emit(report, lambda: written_text(report, width=width()), form, output)
