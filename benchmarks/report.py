"""Measures the HTML report of a generated project: its size, and the time until it can be used.

The project is planned against its own git history, so that no warehouse has to be built.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from benchmarks.browser import NO_CHROMIUM, READY, find_chromium, open_browser
from benchmarks.layered import HUB_EDIT, NOW, layered_project
from benchmarks.tables import machine, markdown
from benchmarks.workspace import DEFAULT_WORK, scratch, write_files
from planner.documents.plan import PlanReport
from planner.domain.request import Location, Request
from planner.html_report import html
from planner.planning.against import plan_against

MOST_SECONDS = 3
MOST_BYTES = 10_000_000
FEWEST_MODELS = 20
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


@dataclass(frozen=True)
class Measured:
    title: str
    models: int
    size: int
    writing: float
    usable: float
    """From asking for the file until the graph is painted and answers to input."""
    busy: float
    """The processor time that the page's main thread took until then."""
    tracing: float
    """From choosing a column in the search until its paths are painted."""


def edit_every_model(project: Path) -> None:
    HUB_EDIT.make(project)
    for path in project.glob("models/*.sql"):
        path.write_text(path.read_text().replace("::BIGINT AS fee", "::BIGINT + 1 AS fee"))


SCENARIOS: dict[str, tuple[str, Callable[[Path], object]]] = {
    "hub": ("A hub's column is edited", HUB_EDIT.make),
    "all": ("Every model is edited", edit_every_model),
}


def planned(work: Path, size: int, edit: Callable[[Path], object]) -> PlanReport:
    with scratch(work) as project:
        write_files(project, layered_project(size))
        settings = ["-c", "user.name=benchmark", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        for command in (["init", "-q"], ["add", "."], [*settings, "commit", "-qm", "Base"]):
            subprocess.run(["git", *command], cwd=project, check=True)
        edit(project)
        request = Request(execution_time=NOW, lineage=True)
        return plan_against("HEAD", Location((project,)), request)


def visit(browser: Browser, path: Path) -> tuple[float, float, float]:
    """In a new context each time, so that nothing is cached."""
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector(READY, state="attached")
        page.evaluate(PAINTED)
        usable = time.perf_counter() - started
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        page.fill("#search", "gen.hub.amount")
        started = time.perf_counter()
        page.keyboard.press("Enter")
        page.wait_for_selector(".column.selected", state="attached")
        page.evaluate(PAINTED)
        return usable, metrics["TaskDuration"], time.perf_counter() - started


def measure(browser: Browser, title: str, report: PlanReport, path: Path, repeats: int) -> Measured:
    started = time.perf_counter()
    path.write_text(html(report), encoding="utf-8")
    writing = time.perf_counter() - started
    usable, busy, tracing = map(median, zip(*(visit(browser, path) for _ in range(repeats)), strict=True))
    return Measured(title, len(report.models), path.stat().st_size, writing, usable, busy, tracing)


def table(results: list[Measured]) -> str:
    header = [
        "Change",
        "In the plan",
        "MB",
        "Writing s",
        "Usable after s",
        "Its CPU s",
        "Lighting a column s",
    ]
    rows = [
        [
            r.title,
            f"{r.models:,}",
            *(f"{n:.2f}" for n in (r.size / 1e6, r.writing, r.usable, r.busy, r.tracing)),
        ]
        for r in results
    ]
    return markdown(header, rows)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--models", type=int, default=1000, help="the project's size (default: 1000)")
    parser.add_argument("--repeats", type=int, default=3, help="visits to each page (default: 3)")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK, help="where the reports are left")
    arguments = parser.parse_args()
    if arguments.models < FEWEST_MODELS or arguments.repeats < 1:
        parser.error(f"--models must be {FEWEST_MODELS} or more, and --repeats 1 or more")
    if (chromium := find_chromium()) is None:
        parser.error(NO_CHROMIUM)

    work, results = arguments.work.resolve(), []
    plans = [
        (name, title, planned(work, arguments.models, edit)) for name, (title, edit) in SCENARIOS.items()
    ]
    with open_browser(chromium) as browser:
        print(f"{arguments.models:,} models, median of {arguments.repeats} visits; {machine()}, ", end="")
        print(f"Chromium {browser.version}.\n", flush=True)
        for name, title, report in plans:
            results.append(measure(browser, title, report, work / f"report-{name}.html", arguments.repeats))
    print(table(results))
    print(
        f"\nThe pages are in {work}. Each must be usable in {MOST_SECONDS} s and under {MOST_BYTES:,} bytes."
    )
    return int(any(result.usable > MOST_SECONDS or result.size >= MOST_BYTES for result in results))


if __name__ == "__main__":
    sys.exit(main())
