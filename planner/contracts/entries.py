"""Builds the contracts section of a report from the revisions and findings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from planner.contracts.rules.findings import ContractFinding
from planner.contracts.rules.revisions import Revision
from planner.documents.contracts import (
    ContractChange,
    ContractEntry,
    ContractFindingEntry,
    ContractsReport,
    WaiverEntry,
)
from planner.documents.plan import FindingEntry


def contracts_report(
    revisions: Iterable[Revision], findings: Sequence[ContractFinding], compared_with: str | None
) -> ContractsReport:
    return ContractsReport(
        passed=not any(finding.blocks for finding in findings),
        compared_with=compared_with,
        contracts=[*map(_contract_entry, revisions)],
        findings=[*map(contract_finding_entry, findings)],
    )


def contract_finding_entry(finding: ContractFinding) -> ContractFindingEntry:
    waiver = finding.waiver
    shared = ("id", "rule", "contract", "message", "model", "column", "old", "new", "path", "line")
    return ContractFindingEntry(
        **{name: getattr(finding, name) for name in shared},
        severity=finding.severity.value,
        waiver=WaiverEntry(reason=waiver.reason, owner=waiver.owner, expires=str(waiver.expires))
        if waiver
        else None,
    )


def refusal(finding: ContractFinding) -> FindingEntry:
    """A plan's refusal for a finding. Its rule is the finding's id, which is what a waiver must name."""
    return FindingEntry(
        rule=finding.id, message=finding.message, column=finding.column, path=finding.path, line=finding.line
    )


def _contract_entry(revision: Revision) -> ContractEntry:
    contract = revision.contract
    return ContractEntry(
        name=contract.name,
        version=str(contract.version),
        model=contract.model,
        owner=contract.owner,
        path=contract.path,
        previous_version=str(revision.previous.version) if revision.previous else None,
        required_bump=str(revision.needs),  # type: ignore[arg-type]
        changes=[
            ContractChange(bump=str(c.bump), kind=c.kind, column=c.column, message=c.says)  # type: ignore[arg-type]
            for c in revision.changes
        ],
    )
