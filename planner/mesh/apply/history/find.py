"""Finds the history that a recomputed table has lost, and that the edit does not explain.

The edit explains a missing row if the old query, run today, still finds it. So the old query is run only
where something is missing, or where a purge of the sources may have reached.
"""

from __future__ import annotations

from collections.abc import MutableMapping, Sequence
from dataclasses import replace

from planner.domain.verdicts import LossKind
from planner.mesh.apply.history.lost_intervals import LostIntervals
from planner.mesh.apply.history.lost_keys import lost_keys
from planner.mesh.apply.history.replay import Replay
from planner.mesh.apply.history.search import Loss, OldCode, Risks
from planner.mesh.apply.history.table_pair import OldAndNew
from planner.mesh.state.tables import stored


def find_loss(
    pair: OldAndNew,
    replays: Sequence[Replay],
    risks: Risks,
    first_moments: MutableMapping[tuple[str, str], int],
) -> Loss | None:
    """`replays` are of the code that wrote the old table. `first_moments` is a cache for one apply."""
    old_code, substitute = (
        OldCode(pair, replays, risks),
        replays[0].variant("in place of a table", replays[0].parents),
    )
    try:
        if pair.new.is_symbolic:
            today = substitute.run(pair.before, pair.old.name, stored(pair.old), _queried(pair))
            pair = replace(pair, substitute=today)
        if pair.is_by_time:
            found = LostIntervals(pair, old_code, risks, first_moments).loss()
        else:
            found = lost_keys(pair, old_code)
    except Exception as error:
        old_code.note(error)
        found = Loss(LossKind.UNCHECKED)
    return found and replace(found, obstacle=old_code.obstacle)


def _queried(pair: OldAndNew) -> list[str]:
    return [name for name in pair.before.types if name not in pair.old.model.managed_columns]
