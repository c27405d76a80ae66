"""The input and the result that the check of a table and the check of a file have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Final, Literal

from sqlglot import exp

from planner.contracts.rules.columns import compare_columns
from planner.contracts.rules.findings import ContractFinding, waived
from planner.contracts.rules.registry import Registry
from planner.documents.contract_checks import CheckEntry, Quarantine
from planner.domain.contract import Contract, Reference

UNSPLIT: Final = "No row was passed on or set aside, since a check of rows could not run."


@dataclass(frozen=True)
class Assignment:
    registry: Registry
    contract: Contract
    dialect: str
    now: datetime
    quarantine: bool
    into: str | None

    def is_own(self, reference: Reference) -> bool:
        """Whether it points at the contract's own rows."""
        model = self.contract.model
        return reference.target in (self.contract.name, model, model.rpartition(".")[2])

    def schema_entries(self, types: Mapping[str, exp.DataType | None], engine: str) -> list[CheckEntry]:
        found = compare_columns(self.contract, types, self.dialect, engine=engine)
        entries = [_entry(finding) for finding in waived(found, self.registry.waivers, self.now.date())]
        agreed = CheckEntry(
            id="schema", kind="schema", status="passed", message="the columns are as promised"
        )
        return entries or [agreed]


@dataclass(frozen=True)
class CheckFindings:
    entries: Sequence[CheckEntry] = ()
    table: str | None = None
    rows: int | None = None
    failing_rows: int | None = None
    quarantine: Quarantine | None = None
    notes: Sequence[str] = ()
    error: str | None = None
    complaint: str | None = None
    """The error with a value of the data in it, which is neither recorded nor sent."""

    @property
    def outcome(self) -> Literal["passed", "failed", "error"]:
        statuses = {entry.status for entry in self.entries}
        if "failed" in statuses and not self.error:
            return "failed"
        return "error" if self.error or "error" in statuses else "passed"


def flaws(entries: Sequence[CheckEntry], *rules: str) -> list[str]:
    """What these rules found wrong with the columns, which is then wrong with every row."""
    return [e.message for e in entries if e.status == "failed" and e.id.partition(":")[0] in rules]


def _entry(finding: ContractFinding) -> CheckEntry:
    column = finding.column or ""
    message = {
        "column-missing": f"the column {column} is missing",
        "column-extra": f"the column {column} is not in the contract",
        "column-retyped": f"{column} is {finding.new}, not {finding.old}",
    }.get(finding.rule, finding.message.rstrip("."))
    if finding.waiver and not finding.blocks:
        message += f" (waived until {finding.waiver.expires})"
    return CheckEntry(
        id=f"{finding.rule}:{column}",
        kind="schema",
        columns=[column],
        status="failed" if finding.blocks else "warning",
        message=message,
    )
