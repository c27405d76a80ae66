"""The document of `planner verify`. Fields may be added; none is removed or changes its meaning."""

from __future__ import annotations

from typing import Literal

from planner.documents.base import Document, Span


class VerifiedModel(Document):
    name: str
    status: Literal["equal", "different", "skipped", "error"]
    """`skipped`: recomputing would prove nothing, or has side effects. `error`: the check failed to run."""
    origin: Literal["reused", "carried"]
    unit: str = "day"
    checked: list[Span] = []
    checked_count: int = 0
    candidate_count: int = 0
    """How many intervals could have been checked."""
    differing: list[Span] = []
    columns: list[str] = []
    """The columns that differ. Empty for a different model when values only traded places between rows."""
    rows_differ: bool = False
    """Whether the number of rows differs in some interval."""
    reason: str = ""
    """Why it was skipped or failed to run, or what was left out of the comparison."""


class VerifyReport(Document):
    format_version: Literal[1] = 1
    environment: str
    passed: bool = True
    """Whether no model differs, no check failed to run, and no check that was asked for was skipped."""
    models: list[VerifiedModel] = []
