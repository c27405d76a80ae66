"""The words in which a change is judged. Their values appear in JSON, so they never change."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Category(StrEnum):
    """What happens to a model's own output."""

    ADDED = "added"
    REMOVED = "removed"
    BREAKING = "breaking"
    COLUMN_LEVEL = "column_level"
    NON_BREAKING = "non_breaking"
    EQUIVALENT = "equivalent"
    METADATA = "metadata"
    UNAFFECTED = "unaffected"


class Action(StrEnum):
    """How a model comes by its table."""

    REUSE = "reuse"
    DERIVE = "derive"
    PATCH = "patch"
    REBUILD = "rebuild"
    DROP = "drop"
    FORWARD_ONLY = "forward_only"


class ColumnChange(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    RENAMED = "renamed"
    REORDERED = "reordered"
    RETYPED = "retyped"
    MODIFIED = "modified"


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that an edit did, in one sentence."""

    rule: str
    message: str
    column: str | None = None
    old: str | None = None
    new: str | None = None
    path: str | None = None
    line: int | None = None
