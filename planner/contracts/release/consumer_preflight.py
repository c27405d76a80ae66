"""Holds a plan to the project's consumers, versions and deprecations."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

from sqlglot import exp

from planner.analysis.graph import Impacts, ProjectVersion
from planner.analysis.graph.lineage import Graph
from planner.contracts.consumers.audience import Audience
from planner.contracts.consumers.entries import consumer_entry, migration_entry
from planner.contracts.consumers.judgement import JudgedChange, Judgement, judge_change, name_in
from planner.contracts.consumers.migrations import disagreement, incomparable
from planner.contracts.consumers.versions import is_served
from planner.contracts.release.audience import consumers_of, earlier_consumers, schema_of
from planner.contracts.release.registries import Registries
from planner.contracts.rules.candidate import CandidateModels
from planner.contracts.rules.findings import ContractFinding, Severity
from planner.contracts.rules.registry import Registry
from planner.documents.consumers import ConsumerEntry
from planner.documents.plan import PlanReport
from planner.domain.errors import UnreadableError
from planner.domain.request import Request
from planner.mesh.features.contracts import count_stored


@dataclass(frozen=True)
class ConsumerPreflight:
    registry: Registry
    judgement: Judgement
    entries: list[ConsumerEntry]

    def added_to(self, report: PlanReport) -> PlanReport:
        migrations = [*map(migration_entry, self.judgement.migrations)]
        return report.model_copy(update={"consumers": self.entries, "migrations": migrations})

    def disagreements(
        self, key: str, table: exp.Expr, count: Callable[[str, exp.Query], int], *, is_rebuilt: bool
    ) -> Iterator[ContractFinding]:
        """Compares a migration's two columns in a built table. Only a new difference stops the plan."""
        for migration in (each for each in self.judgement.migrations if each.key == key and each.has_both):
            severity = Severity.ERROR if is_rebuilt and not migration.differing_rows else Severity.WARNING
            rows = exp.select("1 AS broken").from_(table.copy()).where(migration.differs)
            try:
                differing = count(f"agree:{migration.old}", rows)
            except UnreadableError as error:
                yield incomparable(migration, self.registry, str(error), severity)
                continue
            if differing:
                yield disagreement(replace(migration, differing_rows=differing), self.registry, severity)


def consumer_preflight(
    registries: Registries,
    registry: Registry,
    base: Registry | None,
    candidate: CandidateModels,
    today: date,
    request: Request,
) -> ConsumerPreflight:
    project, models = registries.project, candidate.side.models
    # The registry and the consumers can change where no model does.
    impacts = candidate.impacts or Impacts(ProjectVersion(models), ProjectVersion(models))
    whole = registries.current or registry
    # One that is pinned to a version which the selection leaves out waits for that version.
    consumers = [
        consumer
        for consumer in consumers_of(project)
        if not any(is_served(pin, whole) and not is_served(pin, registry) for pin in consumer.pins)
    ]
    files = cache(project.file_models)

    def left_out(key: str) -> bool:
        if not request.select_models:
            return False
        written, planned = files().get(key), impacts.after.models.get(key)
        return (written and written.revision) != (planned and planned.revision)

    audience = Audience(schema_of(project, Graph(impacts.after), impacts.before.models), registry, consumers)
    change = JudgedChange(
        impacts,
        base,
        lambda m: count_stored(project, m.key, m.differs),
        left_out,
        earlier_consumers(project, registries.since),
    )
    judgement = judge_change(audience, change, today)
    entries = [consumer_entry(hit, name_in(audience, impacts, hit.read.key)) for hit in judgement.hits]
    return ConsumerPreflight(registry, judgement, entries)
