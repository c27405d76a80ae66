"""The rules that a release must keep, and what it means to loosen one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from planner.domain.gates import Gate, GateRule


class GateList(Protocol):
    @property
    def rules(self) -> tuple[Gate, ...]: ...


def loosened(base: GateList, head: GateList) -> list[str]:
    """A sentence for each of `base`'s gates that could stop a release which `head`'s let through."""
    return list(_loosened(base, {gate.identity: gate for gate in head.rules}))


def _loosened(base: GateList, head: dict[tuple[GateRule, str, tuple[str, ...]], Gate]) -> Iterator[str]:
    for old in base.rules:
        new = head.get(old.identity)
        if old.rule is GateRule.QUERY:
            # Spaces can be part of a literal, so only those at the ends are sure to mean nothing.
            if new is None or new.sql.strip() != old.sql.strip():
                yield f"The gate query {old.subject} is {'rewritten' if new else 'removed'}."
        elif new is None:
            yield f'{old.subject} loses its gate "{old.demand}".'
        elif not new.tolerance.is_within(old.tolerance) or not set(new.columns) <= set(old.columns):
            yield f'{old.subject} has its gate "{old.demand}" loosened to "{new.demand}".'
