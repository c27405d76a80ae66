"""Compares a candidate with production, and judges it by the gates."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from planner.domain.errors import RefusedError
from planner.release.gates import Gate
from planner.release.measure import Measurement, is_plainly_equal, measure
from planner.release.samples import samples
from planner.release.verdicts import judge, summed_columns
from planner.release.versions import Candidate, Standing, UnreadableError, Versions
from planner.report.compared import compared_entry, sample_rows, unread_entry
from planner.report.comparison import ComparedModel, CompareReport, GateEntry

if TYPE_CHECKING:
    from planner.mesh.execution import Execution
    from planner.mesh.proposal import Proposal


class _StoppedError(RefusedError):
    pass


def execute_behind_gates(
    proposal: Proposal, gates: Sequence[Gate], promises_hold: Callable[[], bool] = lambda: True
) -> tuple[Execution, CompareReport | None]:
    """Build the tables, and promote them only if they keep their contracts and the gates let them through."""
    from planner.mesh.comparison import proposal_beside_production, work_so_far
    from planner.mesh.execution import execute

    reports: list[CompareReport] = []

    def guard() -> None:
        if not promises_hold():
            raise _StoppedError("A contract stopped the promotion.")
        if not gates:
            return
        progress = proposal.analysis.project.listener.progress
        comparison = Comparison(proposal_beside_production(proposal), gates, progress)
        reports.append(comparison.report("prod", only_gated=True))
        if not reports[0].passed:
            raise _StoppedError("A release gate stopped the promotion.")

    try:
        execution = execute(proposal, guard)
    except _StoppedError:
        execution = work_so_far(proposal)
    return execution, next(iter(reports), None)


@dataclass(frozen=True)
class Comparison:
    candidate: Candidate
    gates: Sequence[Gate]
    progress: Callable[[str], None]
    samples: int = 0
    _measured: dict[Versions, Measurement | UnreadableError] = field(default_factory=dict)

    def report(self, environment: str, *, only_gated: bool = False) -> CompareReport:
        started = time.perf_counter()
        gates = [self._gate(gate) for gate in self.gates]
        chosen = [
            versions for versions in self.candidate.changed if not only_gated or versions in self._measured
        ]
        entries = {versions.name: self._entry(versions) for versions in chosen}
        return CompareReport(
            environment=environment,
            passed=not any(gate.stops_release for gate in gates),
            models=[entry for entry in entries.values() if entry],
            skipped=[name for name, entry in entries.items() if entry is None],
            gates=gates,
            has_samples=bool(self.samples),
            warnings=list(self.candidate.warnings),
            seconds=round(time.perf_counter() - started, 3),
        )

    def _gate(self, gate: Gate) -> GateEntry:
        verdict = judge(gate, self.candidate, self._measure, self.samples)
        return GateEntry(
            rule=gate.rule.value,
            subject=gate.subject,
            demand=gate.demand,
            status=verdict.status,
            message=verdict.message,
            samples=sample_rows(verdict.samples),
        )

    def _entry(self, versions: Versions) -> ComparedModel | None:
        """None for a model that cannot differ."""
        if versions.standing is Standing.SHARED:
            return None
        if versions.standing not in (Standing.SEPARATE, Standing.PREVIEW):
            return unread_entry(versions)
        try:
            if versions not in self._measured and not versions.old_name and is_plainly_equal(versions):
                return None
            found = self._measure(versions)
            return compared_entry(
                versions, found, samples(found, self.samples), with_values=bool(self.samples)
            )
        except UnreadableError as error:
            return unread_entry(versions, str(error))

    def _measure(self, versions: Versions) -> Measurement:
        if versions not in self._measured:
            self.progress(f"Comparing {versions.name}")
            try:
                wanted = summed_columns(self.gates, self.candidate, versions)
                self._measured[versions] = measure(versions, wanted)
            except UnreadableError as error:
                self._measured[versions] = error
        if isinstance(found := self._measured[versions], UnreadableError):
            raise found
        return found
