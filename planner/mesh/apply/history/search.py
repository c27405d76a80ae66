"""What the searches for lost intervals and for lost keys share."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from sqlglot import exp

from planner.domain.times import NEVER, Times
from planner.domain.verdicts import LossKind
from planner.mesh.apply.history.replay import Replay
from planner.mesh.apply.history.table_pair import Succession
from planner.mesh.project.errors import lost_connection, message_of
from planner.mesh.state.stored_table import StoredTable

logger = logging.getLogger(__name__)

# Not every engine can tell whether two such values are equal.
NO_EQUALITY: Final = (*exp.DataType.NESTED_TYPES, exp.DType.JSON, exp.DType.GEOGRAPHY)


@dataclass(frozen=True)
class Loss:
    kind: LossKind
    times: Times = NEVER
    rows: int | None = None
    can_keep: bool = False
    keys: exp.Query | None = None
    """For a table that gathers: the keys that are concerned, under their old names."""
    obstacle: str | None = None
    """Why the tables could not be compared, or the old query not be run."""


@dataclass(frozen=True)
class Risks:
    """The intervals of a model in which less than an emptied interval already counts as a loss."""

    suspect: Times = NEVER
    """Computed again on a mere doubt. Any change that the sources brought to them is a loss."""
    bereft: Times = NEVER
    """They read history that a parent has lost. Any change is a loss."""
    followed: Times = NEVER
    """Computed again only for a parent's late rows. Anything that another input took away is a loss."""


class OldCode:
    """Runs each version of the code that wrote the old table. One that cannot be run explains nothing."""

    def __init__(self, pair: Succession, replays: Sequence[Replay]) -> None:
        self._pair, self._replays = pair, replays
        self._as_stored = [
            replay.for_purpose(f"as stored {n}", as_stored=True) for n, replay in enumerate(replays)
        ]
        self.obstacle: str | None = None

    def today(
        self, times: Times, columns: Sequence[str], *, as_stored: bool = False
    ) -> Iterator[StoredTable]:
        """What each version gives on today's inputs. With `as_stored`, only the sources are today's."""
        pair = self._pair
        backfill = pair.proposal.analysis.backfill
        if times and pair.is_by_time and backfill.depends_on_batches(pair.impact.model):
            # In the very batches that filled the new table.
            times |= pair.computed
        for replay in (self._as_stored if as_stored else self._replays) if times else ():
            if pair.old.name not in replay.snapshots:
                continue
            try:
                yield replay.run(pair.before, pair.old.name, times, columns)
            except Exception as error:
                self.note(error)

    def drop(self) -> None:
        for replay in self._as_stored:
            replay.drop()

    def note(self, error: Exception) -> None:
        if lost_connection(error):
            raise error
        logger.info("Could not check the history of %s", self._pair.key, exc_info=True)
        self.obstacle = self.obstacle or message_of(error).partition("\n")[0]


def count_rows(table: StoredTable, rows: exp.Query) -> int:
    query = exp.select(exp.Count(this=exp.Star())).from_(rows.subquery("counted"))
    return int(table.adapter.fetchall(query, quote_identifiers=True)[0][0])
