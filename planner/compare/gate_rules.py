"""Finds the release gates that a change to the settings removes or loosens."""

from __future__ import annotations

from collections.abc import Iterator

from planner.domain.gates import GateRule
from planner.files.gate_settings import Gates


def loosened(base: Gates, head: Gates) -> Iterator[str]:
    """A sentence for each of `base`'s gates that could stop a release which `head`'s let through."""
    by_identity = {gate.identity: gate for gate in head.rules}
    for old in base.rules:
        new = by_identity.get(old.identity)
        if old.rule is GateRule.QUERY:
            # Spaces can be part of a literal, so only those at the ends are sure to mean nothing.
            if new is None or new.sql.strip() != old.sql.strip():
                yield f"The gate query {old.subject} is {'rewritten' if new else 'removed'}."
        elif new is None:
            yield f'{old.subject} loses its gate "{old.demand}".'
        elif not new.tolerance.is_within(old.tolerance) or not set(new.columns) <= set(old.columns):
            yield f'{old.subject} has its gate "{old.demand}" loosened to "{new.demand}".'
