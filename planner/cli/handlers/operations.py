"""Runs `run`, `drift` and `triage`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from planner.cli import notifying
from planner.cli.terminal import emit, progress, width
from planner.operations.drift.command import drift as compare
from planner.operations.drift.command import list_captures
from planner.operations.drift.text import captures_text, drift_headline, drift_lines, drift_text
from planner.operations.run.command import run as execute
from planner.operations.run.text import run_headline, run_lines, run_text
from planner.operations.triage.command import triage as investigate
from planner.operations.triage.text import triage_headline, triage_lines, triage_text


def run(webhook_env: str | None, verbose: bool, form: str, output: Path | None, **flags: Any) -> None:
    report = execute(progress=progress, **flags)
    emit(report, lambda: run_text(report, width=width(), verbose=verbose), form, output)
    notifying.notify(webhook_env, "run", run_headline(report), run_lines(report), report.without_errors())
    sys.exit(flags["exit_on_env_update"] if report.status == "interrupted" else 0 if report.passed else 1)


def drift(
    listing: bool, webhook_env: str | None, verbose: bool, form: str, output: Path | None, **flags: Any
) -> None:
    if click.get_current_context().args:
        raise click.UsageError("It takes one environment. Name captures as in --from 1 --to 2.")
    if listing:
        if any(flags[name] for name in ("old", "new", "sources", "additions", "capture")):
            raise click.UsageError("--list compares nothing, so pass it on its own.")
        captures = list_captures(
            **{name: flags[name] for name in ("environment", "paths", "gateway", "config")}
        )
        emit(captures, lambda: captures_text(captures, width=width()), form, output)
        return
    report = compare(progress=progress, **flags)
    emit(report, lambda: drift_text(report, width=width(), verbose=verbose), form, output)
    notifying.notify(webhook_env, "drift", drift_headline(report), drift_lines(report.findings), report)
    sys.exit(1 if report.findings else 0)


def triage(webhook_env: str | None, verbose: bool, form: str, output: Path | None, **flags: Any) -> None:
    report = investigate(progress=progress, **flags)
    emit(report, lambda: triage_text(report, width=width(), verbose=verbose), form, output)
    public = report.without_errors()
    notifying.notify(webhook_env, "triage", triage_headline(public), triage_lines(public), public)
    sys.exit(1 if report.causes else 0)
