"""The `reconciliation` and `triage` sections of `planner.yaml`."""

from __future__ import annotations

from pydantic import Field

from planner.domain.reconciliation import Reconciliation
from planner.files.gate_settings import Section, ToleranceText, tolerance_of


class ReconciliationRule(Section):
    model: str
    query: str
    total: str | None = None
    where: str | None = None
    tolerance: ToleranceText = "0"
    gateway: str | None = None

    def named(self, name: str) -> Reconciliation:
        tolerance = tolerance_of(self.tolerance)
        return Reconciliation(name, self.model, self.query, self.total, self.where, tolerance, self.gateway)


class Triage(Section):
    ingestion_log: str | None = None
    time_columns: dict[str, str] = Field(default_factory=dict)
    static: tuple[str, ...] = ()
