"""Finds the columns that a change in place only renames, so that their values can stay."""

from __future__ import annotations

from planner.analysis.graph import Impact
from planner.domain.model import Model
from planner.domain.verdicts import ColumnChange


def renames(impact: Impact) -> dict[str, str]:
    """The new name of each renamed column. One that takes over another column's name is left out."""
    had = (impact.old and impact.old.columns) or {}
    return {was: now for was, now in impact.gone.items() if now and now not in had}


def only_renames(impact: Impact) -> bool:
    """Whether a change in place loses no value, although SQLMesh would drop a column for it."""
    is_retyped = any(edit.change is ColumnChange.RETYPED for edit in impact.columns)
    is_added = any(edit.change is ColumnChange.ADDED for edit in impact.columns)
    is_guarded = is_added and "on_additive_change" in impact.model.settings and _is_strict(impact.model)
    return (
        bool(impact.gone) and impact.gone.keys() == renames(impact).keys() and not (is_retyped or is_guarded)
    )


def _is_strict(model: Model) -> bool:
    return "error" in model.settings["on_additive_change"].text.lower()
