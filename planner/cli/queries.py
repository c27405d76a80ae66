"""`diff` and `explain`, which need no project."""

from __future__ import annotations

from pathlib import Path

import click

from planner.cli import options
from planner.cli.terminal import emit, width


@click.command()
@click.argument("old", metavar="OLD.sql")
@click.argument("new", metavar="NEW.sql")
@click.option(
    "--dialect", metavar="NAME", default="duckdb", show_default=True, help="For files that name none."
)
@click.option("--schema", metavar="FILE", help="The tables' columns, in the format of external_models.yaml.")
@options.reporting
def diff(old: str, new: str, dialect: str, schema: str | None, form: str, output: Path | None) -> None:
    """Classify the change between two queries or model files."""
    from planner.planning.diff import diff as classify
    from planner.planning.output.text import diff_text

    report = classify(old, new, dialect=dialect, schema=schema)
    emit(report, lambda: diff_text(report, width=width()), form, output)


@click.command()
@click.argument("rule", required=False)
@options.reporting
def explain(rule: str | None, form: str, output: Path | None) -> None:
    """Say what a rule means, with an example; or list the rules."""
    from planner.planning.explain import explain as look_up
    from planner.planning.output.rules import rules_text

    report = look_up(rule)
    emit(report, lambda: rules_text(report, width=width(), in_full=rule is not None), form, output)
