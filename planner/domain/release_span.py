"""What a repair must know of the releases that it makes up for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from planner.domain.times import MAX_TIME

Identifiers = Mapping[str, str]
"""The snapshots that production held at one time, by key."""


@dataclass(frozen=True, slots=True)
class Past:
    """The last good release, and the releases since. Moments are by the clock, as in SQLMesh's write log."""

    good: Identifiers
    """The last release that is believed."""
    later: Sequence[Identifiers]
    """What production has held since, newest first."""
    since: int
    """When the good release was complete."""
    left: int
    """When the next one began."""
    is_unbroken: bool = True
    """Whether the ledger saw the very next promotion."""
    resumed: int = MAX_TIME
    """When an unfinished repair of the same releases began."""
    forced: frozenset[str] = frozenset()
    """Keys of the models to repair although their restatement is disabled."""

    def counts_from(self, key: str, writer: str | None) -> int:
        """After when a snapshot's writes can be wrong. `writer` is None for one that has expired."""
        if writer is None:
            return self.left if self.is_unbroken else self.since
        if writer != self.good.get(key):
            return self.since
        # The good code wrote wrong rows only if it came back, and read what other code had left.
        was_good = [later.get(key) == writer for later in self.later]
        return self.left if True in was_good and False in was_good[was_good.index(True) :] else MAX_TIME

    @property
    def touched(self) -> set[str]:
        """The models that have had another snapshot since."""
        return {
            key
            for later in self.later
            for key in {*later, *self.good}
            if later.get(key) != self.good.get(key)
        }
