"""The facts about one edited model that the fingerprints decided, for the rules to explain."""

from __future__ import annotations

from dataclasses import dataclass

from planner.analysis.sql import Meaning
from planner.domain.model import Model
from planner.domain.verdicts import ColumnChange


@dataclass(frozen=True, slots=True)
class ColumnEdit:
    name: str
    """The new name; for a removed column, the old one."""
    change: ColumnChange
    old_name: str | None = None
    """The old column that it continues. None for an added one."""


@dataclass(frozen=True, slots=True)
class Edit:
    """What the user's own edit did to one model, apart from any change that its parents pass down."""

    old: Model | None
    new: Model | None
    before: Meaning | None = None
    after: Meaning | None = None
    """Both as stored, and over the model's direct parents: a view counts as a table here."""
    rows_changed: bool = False
    """Whether the model's own logic changed which rows exist."""
    columns: tuple[ColumnEdit, ...] = ()
    """What the model's own logic did to its columns. One that only a parent changed is not here."""
    settings: tuple[str, ...] = ()
    """Names of the settings that differ, other than by following a renamed column."""
