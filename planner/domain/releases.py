"""What a repair must know of the releases that it makes up for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from planner.domain.times import DOOM

Identifiers = Mapping[str, str]
"""The snapshots that production held at one time, by key."""


@dataclass(frozen=True, slots=True)
class Past:
    """Moments are by the clock, as in SQLMesh's log of writes."""

    good: Identifiers
    """The last release that is believed."""
    later: Sequence[Identifiers]
    """What production has held since."""
    since: int
    """When the good release was complete."""
    left: int
    """When the next one began."""
    resumed: int = DOOM
    """When an unfinished repair of the same releases began."""
    forced: frozenset[str] = frozenset()
    """Keys of the models to repair although their restatement is disabled."""

    @property
    def touched(self) -> set[str]:
        """The models that have had another snapshot since."""
        return {
            key
            for later in self.later
            for key in {*later, *self.good}
            if later.get(key) != self.good.get(key)
        }
