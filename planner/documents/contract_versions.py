"""The documents of `contracts versions`, `check-pins`, `add-version` and `set-latest`."""

from __future__ import annotations

from typing import Literal

from planner.documents.base import Document
from planner.documents.consumers import MigrationEntry
from planner.documents.contracts import ContractFindingEntry


class ReaderEntry(Document):
    name: str
    owner: str | None = None
    is_consumer: bool
    follows_latest: bool = False
    """Whether it reads the version through the unversioned view."""


class DeprecationEntry(Document):
    column: str | None = None
    """None for the whole version."""
    replaced_by: str | None = None
    owner: str
    date: str
    """The last day of the notice."""
    reason: str = ""


class VersionEntry(Document):
    contract: str
    version: str
    stage: Literal["old", "latest", "prerelease"]
    model: str
    view: str | None = None
    """Set for the latest version, where an unversioned view follows it."""
    readers: list[ReaderEntry] = []
    deprecations: list[DeprecationEntry] = []


class VersionsReport(Document):
    format_version: Literal[1] = 1
    passed: bool
    """Whether no finding is an error."""
    versions: list[VersionEntry] = []
    migrations: list[MigrationEntry] = []
    findings: list[ContractFindingEntry] = []


class PinEntry(Document):
    consumer: str
    owner: str
    pin: str
    served: str | None = None
    """The version that it gets; None where there is none."""
    latest: str | None = None


class PinsReport(Document):
    format_version: Literal[1] = 1
    passed: bool
    """Whether no finding is an error."""
    pins: list[PinEntry] = []
    findings: list[ContractFindingEntry] = []


class VersionEditReport(Document):
    format_version: Literal[1] = 1
    contract: str
    version: str
    stage: Literal["latest", "prerelease"]
    model: str
    files: list[str] = []
    """Those that were written, from the project's folder."""
    notes: list[str] = []
