"""What a plan does about the rows that a bad release wrote."""

from __future__ import annotations

from typing import Literal

from planner.documents.base import Document, Span


class RepairEntry(Document):
    name: str
    action: Literal["repair", "restate", "unrepaired"]
    """Some of its intervals are computed again, or all of them, or none although they are wrong."""
    unit: str = "day"
    intervals: list[Span] = []
    interval_count: int = 0
    columns: list[str] = []
    """Those that can hold wrong values."""
    rows: bool = False
    """Whether it can have wrong rows, or lack some."""
    reason: str
