"""What the searches for lost intervals and for lost keys share."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from sqlglot import exp

from planner.analysis.backfill.work import FEW_RANGES
from planner.domain.times import NEVER, Times
from planner.domain.verdicts import LossKind
from planner.mesh.apply.history.replay import Parents, Replay
from planner.mesh.apply.history.table_pair import OldAndNew
from planner.mesh.plan.batch_edges import rendered_for, safe_run
from planner.mesh.project.errors import lost_connection, message_of
from planner.mesh.state.stored_table import StoredTable
from planner.mesh.state.tables import stored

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
    below_loss: Times = NEVER
    """They read history that a table upstream has lost. Any change is a loss."""
    followed: Times = NEVER
    """Computed again only for a parent's late rows. Anything that another input took away is a loss."""
    shrunk_parents: Callable[[Times], Mapping[str, Times]] = lambda _: {}
    """For some intervals of the model: where the recomputed tables that those read now have fewer rows."""


class OldCode:
    """Runs each version of the code that wrote the old table. One that cannot be run explains nothing."""

    def __init__(self, pair: OldAndNew, replays: Sequence[Replay], risks: Risks) -> None:
        self._pair, self._replays, self._risks = pair, replays, risks
        self._variants_made = 0
        self.obstacle: str | None = None

    def today(self, times: Times, columns: Sequence[str]) -> Iterator[StoredTable]:
        """What each version gives on today's inputs. A parent that keeps history is read as it is stored."""
        return self._run(self._replays, times, columns)

    def from_stored_parents(self, times: Times, columns: Sequence[str]) -> Iterator[StoredTable]:
        """As `today`, with only the sources as they are today."""
        return self._run(self._variants(lambda _: Parents()), times, columns)

    def from_the_sources(self, times: Times, columns: Sequence[str]) -> Iterator[StoredTable]:
        """As `today`, and where a parent has lost rows, its old query tells whether the sources have too."""
        if not (again := self._risks.shrunk_parents(times) if times else {}):
            return self.today(times, columns)
        changed = partial(replace, again=again, only_if_fewer=self._pair.is_by_time)
        return self._run(self._variants(changed), times, columns)

    def _variants(self, changed: Callable[[Parents], Parents]) -> list[Replay]:
        self._variants_made += 1
        purpose = f"variant {self._variants_made}"
        return [replay.variant(purpose, changed(replay.parents)) for replay in self._replays]

    def _run(self, replays: Sequence[Replay], times: Times, columns: Sequence[str]) -> Iterator[StoredTable]:
        pair = self._pair
        backfill = pair.proposal.analysis.backfill
        if times and pair.is_by_time and backfill.depends_on_batches(pair.impact.model):
            # In the very batches that filled the new table.
            times |= pair.computed
        if pair.is_by_time and len(times.ranges) > FEW_RANGES and pair.old_model.batch_size is None:
            # One query over all of them costs less than one for each.
            times = Times.between(times.start, times.end)
        for replay in replays if times else ():
            if pair.old.name not in replay.snapshots:
                continue
            try:
                models = rendered_for(replay.snapshots[pair.old.name], replay.snapshots)
                safe = safe_run(models, times, stored(pair.old)) if pair.is_by_time else times
                yield replay.run(pair.before, pair.old.name, safe, columns)
            except Exception as error:
                self.note(error)

    def note(self, error: Exception) -> None:
        pass_over(error, self._pair)
        self.obstacle = self.obstacle or message_of(error).partition("\n")[0]


def count_rows(table: StoredTable, rows: exp.Query) -> int:
    query = exp.select(exp.Count(this=exp.Star())).from_(rows.subquery("counted"))
    return int(table.adapter.fetchall(query, quote_identifiers=True)[0][0])


def pass_over(error: Exception, pair: OldAndNew) -> None:
    """Log an error of a comparison. Only a lost connection ends the apply."""
    if lost_connection(error):
        raise error
    logger.info("Could not compare %s with its old table", pair.key, exc_info=True)
