"""Derives signs from the latest scheduled run of a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from planner.domain.phrases import counted
from planner.domain.runs import ModelRun, Status
from planner.domain.signs import Check, Symptom, Weight
from planner.operations.triage.diagnosis import Sign
from planner.operations.triage.volumes import volume


def run_signs(runs: Sequence[ModelRun], *, is_whole: bool, judges_rows: bool) -> Iterator[Sign]:
    """The signs from the last of `runs`. With `is_whole`, each run writes the whole table."""
    latest = runs[-1]
    match latest.status:
        case Status.FAILED:
            yield Sign(Check.RUN, f"{latest} failed: {latest.error}", Symptom.FAILED, Weight.FAULT)
        case Status.AUDIT_FAILED:
            yield Sign(Check.RUN, f"{latest} was stopped: {latest.error}", Symptom.AUDIT_FAILED, Weight.FAULT)
        case Status.SKIPPED:
            yield Sign(Check.RUN, f"{latest} skipped it, after a failure upstream.", None, Weight.HINT)
        case Status.WAITING:
            yield Sign(Check.RUN, f"{latest} left it waiting for a signal.", None, Weight.HINT)
        case Status.INTERRUPTED:
            yield Sign(Check.RUN, f"{latest} was interrupted before it was done.", None, Weight.HINT)
        case Status.SUCCEEDED if latest.rows is None:
            yield Sign(Check.RUN, f"{latest} succeeded.")
        case Status.SUCCEEDED:
            # A run that catches up writes more than one that does not.
            alike = (run for run in runs if run.status is Status.SUCCEEDED and run.version == latest.version)
            counts = [
                run.rows if is_whole else -(-run.rows // max(run.intervals, 1))
                for run in alike
                if run.rows is not None
            ]
            found = volume(counts)
            rows = counted(latest.rows, "row") if latest.rows else "nothing"
            message = f"{latest} succeeded and wrote {rows}"
            if judges_rows and found.symptom:
                usual = found.beside_usual + ("" if is_whole or found.usual is None else " in an interval")
                yield Sign(Check.RUN, f"{message}{usual}.", found.symptom, found.weight, latest.times.start)
            else:
                yield Sign(Check.RUN, f"{message}.")
