"""Judges the reconciliation rules after a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from planner.domain.times import NEVER, Times
from planner.release.reconciliation import Figure, Reconciliation, agrees
from planner.release.runs import ModelRun, Status
from planner.release.versions import UnreadableError
from planner.report.entries import spans
from planner.report.operations import ReconciliationEntry
from planner.store.runs import Runs

if TYPE_CHECKING:
    from planner.mesh.deployed import Deployed


def reconcile(
    deployed: Deployed, runs: Runs, rules: Sequence[Reconciliation], latest: Sequence[ModelRun], now: int
) -> tuple[list[ReconciliationEntry], list[str]]:
    """The verdicts, and warnings. A run with nothing to do is judged too, or a retry would hide a failure."""
    from planner.mesh.reconciling import key_of

    entries, verdicts, warnings = [], defaultdict(list), []
    history = {each.key: each for each in latest}
    try:
        had_verdicts = bool(runs.reconciliations())
        history = {key: each[-1] for key, each in runs.by_model().items()} | history if rules else {}
    except Exception:
        had_verdicts = False
    overdue = deployed.overdue(now) if rules else {}
    for rule in rules:
        blank = ReconciliationEntry(
            name=rule.name,
            model=rule.model,
            measure=rule.measure,
            tolerance=str(rule.tolerance),
            status="skipped",
            message="",
        )
        key = None
        try:
            key = key_of(deployed, rule.model)
            if _is_left_behind(deployed, key, latest, overdue.keys()):
                entry = blank.model_copy(update={"message": f"{rule.model} is not up to date."})
            else:
                entry = _judged(deployed, key, rule, blank, _window(deployed, key, history.get(key)), now)
        except UnreadableError as error:
            message = f"It could not run: {error}{'?' if 'Did you mean' in str(error) else '.'}"
            entry = blank.model_copy(update={"status": "error", "message": message})
        entries.append(entry)
        if key:
            verdicts[key, deployed.version(key) if key in deployed.snapshots else ""].append(entry)
    if verdicts or had_verdicts:
        try:
            runs.set_reconciliations(verdicts)
        except Exception as error:
            warnings.append(f"The reconciliations were not recorded ({type(error).__name__}).")
    return entries, warnings


def _is_left_behind(
    deployed: Deployed, key: str, latest: Sequence[ModelRun], overdue: Collection[str]
) -> bool:
    """A run up to an --end leaves later intervals due, and what it computed can still be judged."""
    status = next((each.status for each in latest if each.key == key), None)
    if status is None:
        return key in overdue and deployed.kind(key).has_table
    return status is not Status.SUCCEEDED


def _window(deployed: Deployed, key: str, last: ModelRun | None) -> Times:
    """What its latest run computed; or its latest interval, where something else wrote it last."""
    if key in deployed.sources or not (held := deployed.held(key)):
        return NEVER
    if last and last.status is Status.SUCCEEDED and last.is_current(deployed.version(key), held):
        return last.times
    return Times.between(held.end - 1, held.end).aligned(deployed.models[key].unit)


def _judged(
    deployed: Deployed, key: str, rule: Reconciliation, blank: ReconciliationEntry, window: Times, now: int
) -> ReconciliationEntry:
    from planner.mesh.reconciling import figures

    deployed.project.listener.progress(f"Reconciling {rule.name}")
    found = figures(deployed, key, rule, window, now)
    intervals = spans(found.window, deployed.models[key].unit) if found.window else []
    when = "".join(f" for {first}" + ("" if first == last else f" to {last}") for first, last in intervals)
    is_right = agrees(found.actual, found.expected, rule.tolerance)
    message = f"The {rule.measure} of {rule.model}{when} is {found.actual}"
    if found.actual.value == found.expected.value:
        message += ", as the query says."
    else:
        gap = Figure(abs(found.actual.value - found.expected.value))
        margin = (
            f", {'within' if is_right else 'more than'} the {rule.tolerance} allowed"
            if rule.tolerance.amount
            else ""
        )
        message += f", and the query gives {found.expected}: {gap} apart{margin}."
    return blank.model_copy(
        update={
            "status": "passed" if is_right else "failed",
            "actual": f"{found.actual.value:f}",
            "expected": f"{found.expected.value:f}",
            "intervals": intervals,
            "message": message,
        }
    )
