"""`plan` and `apply`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import click

from planner.cli import options
from planner.cli.terminal import emit, progress, show, width
from planner.domain.errors import PlannerError

if TYPE_CHECKING:
    from rich.text import Text

    from planner.report.documents import PlanReport


_GRAVITY: Final = ("metadata", "equivalent", "added", "non_breaking", "column_level", "breaking", "removed")


@click.command()
@options.project
@click.option(
    "--against", metavar="REF", help="Compare with the merge base of this git ref. It needs no warehouse."
)
@click.option(
    "--fail-on",
    metavar="CATEGORY",
    multiple=True,
    type=click.Choice(_GRAVITY),
    help="Exit with 1 if a model has this category or a graver one. "
    f"From mild to grave: {', '.join(_GRAVITY)}. It can be repeated.",
)
@options.planning
@options.rich_reporting
def plan(
    environment: str,
    against: str | None,
    fail_on: tuple[str, ...],
    form: str,
    output: Path | None,
    verbose: bool,
    **flags: Any,
) -> None:
    """Show what changed, whom it reaches and what must run. ENV defaults to prod."""
    from planner.render import plan_text, words
    from planner.workflows.plan import plan as make_plan

    arguments = _arguments(flags)
    report = make_plan(environment, **arguments) if against is None else _against(against, arguments)
    emit(report, lambda: plan_text(report, width=width(), verbose=verbose), form, output)
    failing = _GRAVITY[min(map(_GRAVITY.index, fail_on), default=len(_GRAVITY)) :]
    if found := [f"{e.name} is {e.category.value}" for e in report.models if e.category in failing]:
        progress(f"--fail-on {failing[0]}: {words.listed(found, 6)}.")
    sys.exit(1 if report.refusals or found else 0)


def _against(ref: str, arguments: dict[str, Any]) -> PlanReport:
    from planner.project.settings import load_settings
    from planner.workflows.against import plan_against
    from planner.workflows.plan import location_of, options_of

    location = location_of(arguments["paths"], arguments["gateway"], arguments["config"])
    savings = options_of(load_settings(location.paths[0]), arguments["without"])
    return plan_against(ref, location, savings, progress)


@click.command()
@options.project
@click.option("-y", "--yes", is_flag=True, help="Apply without asking.")
@options.planning
@options.rich_reporting
def apply(environment: str, yes: bool, form: str, output: Path | None, verbose: bool, **flags: Any) -> None:
    """Plan, ask, backfill and promote. ENV defaults to prod."""
    from rich.text import Text

    from planner.render import outcome_text, plan_text
    from planner.workflows.plan import apply as apply_plan

    is_live = form == "text" and output is None
    shown: list[PlanReport] = []

    def approve(report: PlanReport) -> bool:
        if is_live or not yes:
            show(plan_text(report, width=width(), verbose=verbose) + "\n", err=not is_live)
            shown.append(report)
        if yes:
            return True
        if not sys.stdin or not sys.stdin.isatty():
            raise PlannerError(
                "There is no terminal to ask in, so nothing was applied. Pass --yes to apply this plan."
            )
        return click.confirm(f"Apply this plan to {report.environment}?", err=True)

    def draw() -> Text:
        parts = [] if is_live and shown else [plan_text(report, width=width(), verbose=verbose)]
        if report.outcome and report.outcome.status != "nothing_to_do":
            parts.append(outcome_text(report, width=width()))
        return Text("\n\n").join(parts)

    report = apply_plan(environment, approve=approve, **_arguments(flags))
    emit(report, draw, form, output)
    sys.exit(1 if report.outcome is None or report.outcome.status == "declined" else 0)


def _arguments(flags: dict[str, Any]) -> dict[str, Any]:
    without = [name for name in ("reuse", "derive", "patch", "cutoff") if flags.pop(f"no_{name}")]
    return {**flags, "without": without, "progress": progress}
