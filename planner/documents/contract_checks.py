"""A contract checked against data, and the record of such checks. They hold no row's values."""

from __future__ import annotations

from typing import Literal

from planner.documents.base import Document

Status = Literal["passed", "failed", "warning", "skipped", "error"]


class CheckEntry(Document):
    id: str
    """Such as `not_null:amount`."""
    kind: str
    columns: list[str] = []
    status: Status
    """`warning` is a breach that is waived or of a low severity, and `error` a check that could not run."""
    message: str
    """The promise if it holds, and otherwise what is wrong."""
    failing_rows: int | None = None
    """None for a check of the whole table."""
    lines: list[int] = []
    """Where a file's first failing rows begin; in Parquet, their numbers."""


class Quarantine(Document):
    passed: str
    """The file or table that holds the rows which passed."""
    passed_rows: int
    quarantined: str
    quarantined_rows: int


class CheckReport(Document):
    format_version: Literal[1] = 1
    id: str
    contract: str
    version: str
    model: str
    owner: str | None = None
    source: str
    """The table or the file that was checked."""
    environment: str | None = None
    """None for a file."""
    checked_at: str
    """In UTC. Freshness is measured from it."""
    commit: str | None = None
    dirty: bool | None = None
    """Whether the work tree differed from the commit."""
    outcome: Literal["passed", "failed", "error"] = "error"
    error: str | None = None
    """Why nothing could be checked, or the rows could not be set aside."""
    rows: int | None = None
    """Malformed rows count, and empty ones do not."""
    failing_rows: int | None = None
    checks: list[CheckEntry] = []
    quarantine: Quarantine | None = None
    notes: list[str] = []
    seconds: float = 0


class CheckHistory(Document):
    format_version: Literal[1] = 1
    runs: list[CheckReport] = []
    """The one recorded last comes first."""
    total: int = 0
    """How many there are, of which `runs` may hold only the latest."""
