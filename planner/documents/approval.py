"""What an approval covers for each model, as saved plans and pull requests store it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from planner.documents.base import Document
from planner.domain.times import Unit
from planner.domain.verdicts import Action, Category


class ModelScope(Document):
    category: Category | None = None
    action: Action | None = None
    """None for a model that the change does not concern."""
    code: str | None = None
    """A digest of what has changed in the model itself."""
    run: tuple[tuple[int, int], ...] = ()
    """The intervals that it may compute, in milliseconds since 1970, each end excluded."""
    due_from: int | None = None
    """Where its history ended. Later intervals come due with time, and need no approval."""


Scope = Mapping[str, ModelScope]
"""By model name."""


@dataclass(frozen=True, slots=True)
class Cadence:
    """How the passing of time adds to a table's work."""

    unit: Unit
    lookback: int = 0
    is_whole: bool = False
    """Whether one new interval has all of it computed again."""
