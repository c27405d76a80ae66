"""`contracts check` and `contracts history`."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

import click

from planner.cli import notifying, options
from planner.cli.terminal import complain, emit, progress, width
from planner.domain.errors import PlannerError

_STATUS: Final = {"passed": 0, "failed": 1, "error": 2}
_LISTED: Final = 20
_SPELLING: Final = ("encoding", "decimal", "date_order")


@click.command(epilog=options.ENV_DEFAULT)
@click.argument("name")
@click.option("--environment", metavar="ENV", help="Check the table of this environment.")
@click.option(
    "--data",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Check this CSV, Parquet or JSON Lines file instead of the table.",
)
@click.option(
    "--references",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="With --data: the folder of the files that it refers to, each named after its contract or model.",
)
@click.option(
    "--quarantine", is_flag=True, help="Set failing rows aside with their reasons, and pass on the rest."
)
@click.option(
    "--into",
    metavar="DIR|SCHEMA",
    help="Where --quarantine writes. [default: quarantine/; for a table, planner_quarantine]",
)
@click.option("--encoding", metavar="NAME", help="That of text files, such as cp1252, if it is not Unicode.")
@click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The decimal mark, if a CSV file does not show it.",
)
@click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy"]),
    help="How to read 01/02/2024, if a file does not show it.",
)
@options.location
@options.clock
@notifying.webhook
@click.option("-v", "--verbose", is_flag=True, help="Show the checks that passed too.")
@options.reporting
def check(
    paths: tuple[str, ...],
    gateway: str | None,
    config: str | None,
    webhook_env: str | None,
    verbose: bool,
    form: str,
    output: Path | None,
    **flags: Any,
) -> None:
    """Test the promises of contract NAME on its table, or on a file.

    NAME is a name in the registry, such as orders, or orders@1 for one major version. The run is
    recorded. The exit status is 1 if a promise is broken, also with --quarantine.
    """
    for flag in ("references", *_SPELLING):
        if flags[flag] and not flags["data"]:
            raise click.UsageError(f"--{flag.replace('_', '-')} is about files. Pass --data too.")
    if flags["data"] and flags["environment"]:
        raise click.UsageError("Pass either --data or --environment.")
    if flags["into"] and not flags["quarantine"]:
        raise click.UsageError("--into says where --quarantine writes. Pass that too.")

    from planner.contracts.checks.command import CheckRequest
    from planner.contracts.checks.command import check as run
    from planner.contracts.checks.text import check_findings, check_summary, check_text
    from planner.domain.request import location_of
    from planner.planning.default_environment import target_environment

    location, environment = location_of(paths, gateway, config), flags.pop("environment")
    if not (environment or flags["data"]):
        # The check meets a config that does not load again, and reports that as its outcome.
        with suppress(PlannerError):
            environment = target_environment(location, None)
    spelling = {name: flags.pop(name) for name in _SPELLING}
    request = CheckRequest(**flags, environment=environment or "prod", spelling=spelling)
    checked = run(location, request, progress)
    report = checked.report
    try:
        if report.checks or form != "text":
            emit(report, lambda: check_text(report, width=width(), verbose=verbose), form, output)
        if checked.complaint:
            complain(checked.complaint)
    finally:
        notifying.notify(
            webhook_env, "contracts check", check_summary(report), check_findings(report), report
        )
    sys.exit(_STATUS[report.outcome])


@click.command()
@click.argument("name", required=False)
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help=f"How many to list. [default: {_LISTED}]"
)
@click.option("--all", "everything", is_flag=True, help="List all of them.")
@options.location
@options.reporting
def history(
    name: str | None,
    limit: int | None,
    everything: bool,
    paths: tuple[str, ...],
    gateway: str | None,
    config: str | None,
    form: str,
    output: Path | None,
) -> None:
    """List the recorded checks, of all contracts or of NAME, latest first."""
    if everything and limit:
        raise click.UsageError("Pass either --limit or --all.")

    from planner.contracts.checks.command import history as recorded
    from planner.contracts.checks.text import history_text
    from planner.domain.request import location_of

    found = recorded(
        location_of(paths, gateway, config), name, None if everything else limit or _LISTED, progress
    )
    emit(found, lambda: history_text(found, width=width()), form, output)
