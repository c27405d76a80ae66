"""What a plan or `contracts validate` says about contracts. Fields may be added; none is removed."""

from __future__ import annotations

from typing import Literal

from planner.documents.base import Document

BumpName = Literal["none", "patch", "minor", "major"]


class ContractChange(Document):
    bump: BumpName
    kind: str
    column: str | None = None
    message: str


class ContractEntry(Document):
    name: str
    version: str
    model: str
    owner: str | None = None
    path: str
    previous_version: str | None = None
    """None for a new contract, and where there is nothing to compare with."""
    required_bump: BumpName = "none"
    changes: list[ContractChange] = []
    """The gravest first."""


class WaiverEntry(Document):
    reason: str
    owner: str
    expires: str
    """The last day on which it holds."""


class ContractFindingEntry(Document):
    id: str
    """What a waiver names."""
    rule: str
    severity: Literal["error", "warning", "waived"]
    contract: str
    message: str
    model: str | None = None
    column: str | None = None
    old: str | None = None
    new: str | None = None
    """What is promised, and what was found."""
    path: str | None = None
    line: int | None = None
    waiver: WaiverEntry | None = None


class ContractsReport(Document):
    format_version: Literal[1] = 1
    passed: bool
    """Whether no finding is an error."""
    compared_with: str | None = None
    """Where the earlier versions come from: a commit, or the last apply to prod."""
    contracts: list[ContractEntry]
    findings: list[ContractFindingEntry] = []
    """From the files and the models' code. In a plan, the errors are among its refusals too."""
    promises_tested: int = 0
    data_findings: list[ContractFindingEntry] = []
    """These two are set by an apply, from the built tables."""

    @property
    def changed(self) -> list[ContractEntry]:
        return [
            entry
            for entry in self.contracts
            if entry.changes or (self.compared_with and entry.version != entry.previous_version)
        ]
