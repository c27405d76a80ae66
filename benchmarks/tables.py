"""The results as Markdown."""

from __future__ import annotations

import os
import platform
from collections.abc import Sequence
from importlib.metadata import version

from benchmarks.contest import Contest

STAGES = ("computing", "copying", "comparing", "checking", "auditing")


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left and the others right."""
    widths = [max(4, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join([cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]) + " |"

    return "\n".join(map(line, [header, rule, *rows]))


def machine(engine: str = f"DuckDB {version('duckdb')}") -> str:
    return (
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}, SQLMesh {version('sqlmesh')}, {engine}"
    )


def work_table(contests: Sequence[Contest]) -> str:
    header = ["Edit", "Stock intervals", "Planner intervals", "Ratio", "Stock s", "Planner s", "Ratio"]
    header += ["Stock peak MB", "Planner peak MB", "Data"]
    rows = [[title, *_work(group)] for title, group in _with_total(contests)]
    return markdown(header, rows)


def time_table(contests: Sequence[Contest]) -> str:
    header = ["Planner's seconds", *map(str.capitalize, STAGES), "Start-up, planning, state and views"]
    rows = []
    for title, group in _with_total(contests):
        stages = [sum(contest.planner_seconds.get(stage, 0) for contest in group) for stage in STAGES]
        rest = sum(contest.planner.seconds for contest in group) - sum(stages)
        rows.append([title, *(f"{seconds:.1f}" for seconds in [*stages, rest])])
    return markdown(header, rows)


def heap_table(contests: Sequence[tuple[int, Contest]]) -> str:
    header = ["Edit", "Source rows", "Stock heap MB", "Planner heap MB", "Data"]
    rows = [
        [
            contest.edit.title,
            f"{size:,}",
            *(f"{run.heap_bytes / 1e6:.1f}" for run in (contest.stock, contest.planner)),
            _verdict([contest]),
        ]
        for size, contest in contests
    ]
    return markdown(header, rows)


def faults(contests: Sequence[Contest]) -> list[str]:
    return [
        f"- {contest.edit.title}: after {tool}, these differ from a build from scratch: {', '.join(models)}."
        for contest in contests
        for tool, models in (("stock SQLMesh", contest.stock_wrong), ("the planner", contest.planner_wrong))
        if models
    ]


def _with_total(contests: Sequence[Contest]) -> list[tuple[str, Sequence[Contest]]]:
    return [*((contest.edit.title, [contest]) for contest in contests), ("**All**", contests)]


def _work(group: Sequence[Contest]) -> list[str]:
    sides = [contest.stock for contest in group], [contest.planner for contest in group]
    intervals = [sum(run.intervals for run in side) for side in sides]
    seconds = [sum(run.seconds for run in side) for side in sides]
    return [
        *(f"{count:,}" for count in intervals),
        _ratio(*intervals),
        *(f"{amount:.1f}" for amount in seconds),
        _ratio(*seconds),
        *(f"{max(run.resident_bytes for run in side) / 1e6:,.0f}" for side in sides),
        _verdict(group),
    ]


def _ratio(stock: float, planner: float) -> str:
    return f"{planner / stock:.2f}" if stock else "-"


def _verdict(group: Sequence[Contest]) -> str:
    if any(contest.planner_wrong for contest in group):
        return "PLANNER WRONG"
    return "stock wrong" if any(contest.stock_wrong for contest in group) else "equal"
