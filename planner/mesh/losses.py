"""Finds the history that a recomputed table has lost, and that the edit does not explain.

The edit explains a missing row if the old query, run today, still finds it. So the old query is run only
where something is missing.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final

from sqlglot import exp

from planner.backfill.history import Identity, emptied, identity, shrunk, stamping
from planner.domain.times import ALWAYS, NEVER, Times
from planner.domain.verdicts import LossKind
from planner.mesh.failures import lost_connection, message_of
from planner.mesh.production import stored
from planner.mesh.replay import Replay
from planner.mesh.stored_table import StoredTable
from planner.mesh.succession import Succession

logger = logging.getLogger(__name__)

# Not every engine can tell whether two such values are equal.
_NO_EQUALITY: Final = (*exp.DataType.NESTED_TYPES, exp.DType.JSON, exp.DType.GEOGRAPHY)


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


class LossSearch:
    """`replays` are of the code that wrote the old table.

    `suspect` are the intervals that were computed again on a mere doubt, so that any change which the
    sources brought to them counts as a loss. `bereft` are those that read history which a parent has lost.
    """

    def __init__(
        self, succession: Succession, replays: Sequence[Replay], suspect: Times, bereft: Times
    ) -> None:
        self._pair, self._replays, self._suspect, self._bereft = succession, replays, suspect, bereft
        self._obstacle: str | None = None

    def loss(self) -> Loss | None:
        try:
            found = self._by_time() if self._pair.is_by_time else self._by_key()
        except Exception as error:
            self._note(error)
            found = Loss(LossKind.UNCHECKED)
        return found and replace(found, obstacle=self._obstacle)

    def _by_time(self) -> Loss | None:
        pair = self._pair
        gone = self._emptied()
        rewritten = self._rewritten(pair.computed - gone) | self._depleted(pair.computed - gone)
        times = (gone | rewritten).aligned(pair.after.unit)
        if not times:
            return None
        rows = sum(count for stretch, count in pair.counts[0].items() if stretch & times)
        kind = LossKind.REWRITTEN if rewritten else LossKind.EMPTIED
        return Loss(
            kind, times, rows, pair.new.is_incremental_by_time_range and pair.before.axis in pair.columns
        )

    def _emptied(self) -> Times:
        pair, unit = self._pair, self._pair.before.unit
        old, new = pair.counts
        suspects = emptied(old, new, unit)
        # No run goes back to fill what lies before the new table's start.
        early = (
            suspects & Times.between(suspects.start, stored(pair.new).start)
            if pair.new.is_incremental
            else NEVER
        )
        # An edit that adds rows can hide a purge, which would have begun with the oldest interval.
        fewer = NEVER if pair.impact.same_rows else shrunk(old, new, unit) - suspects
        if fewer and self._without_sources(Times.of([next(fewer.intervals(unit))])):
            suspects |= fewer
        certain = early | (suspects & self._bereft)
        lost = certain | self._without_sources(suspects - certain)
        # A later interval of a model that reads itself is replayed over the old table, and so has rows.
        return suspects if lost and pair.old_model.reads_itself else lost

    def _without_sources(self, times: Times) -> Times:
        """The intervals for which the old query finds nothing today."""
        pair, lost = self._pair, times
        old = {stretch: count for stretch, count in pair.counts[0].items() if stretch & times}
        for table in self._replayed(times, [pair.before.axis or ""]):
            lost &= emptied(old, table.counts(times), table.unit)
        return lost

    def _rewritten(self, times: Times) -> Times:
        """The intervals of a snapshot that would show today's values in place of those of their day."""
        pair, impacts = self._pair, self._pair.proposal.analysis.backfill.impacts
        side = impacts.before if pair.has_edit else impacts.after
        stamps, meaning = stamping(side, pair.old_model), side.meaning(pair.old_model.key)
        times &= Times.union(pair.counts[0]).aligned(pair.before.unit)
        if not times or meaning is None:
            return NEVER
        volatile = {
            column.name for column in meaning.columns or () if column.volatile and not meaning.obstacle
        }
        names = [was for was in pair.columns if was not in volatile]
        if stamps is None and not (meaning.obstacle and self._is_flat(times, names)):
            return self._moved(times & self._suspect, names)
        if stamps and stamps.dated_inputs is not None:
            times &= self._suspect | self._purged(times, dict(stamps.dated_inputs))
        certain = times & pair.unexplained(pair.drift(edit_only=True), [pair.columns[was] for was in names])
        return certain | self._moved(times - certain, names)

    def _depleted(self, times: Times) -> Times:
        """The intervals that still have rows, but other ones, since a part of what they read is lost."""
        pair = self._pair
        if self._bereft == ALWAYS or not (times := times & self._bereft & Times.union(pair.counts[0])):
            return NEVER
        pairs = pair.comparable(pair.columns.values())
        return pair.before.differences(pair.after, [pairs], times)[0] if pairs else times

    def _moved(self, times: Times, names: Sequence[str]) -> Times:
        """Where the new table differs from the old one, and the old query no longer gives the old rows."""
        pair = self._pair
        if not times:
            return NEVER
        pairs = pair.comparable([pair.columns[was] for was in names])
        if len(pairs) == len(names) and not pair.before.obstacle(pair.after, pairs):
            (times,) = pair.before.differences(pair.after, [pairs], times)
        same = tuple((was, was) for was in names if not pair.before.obstacle(pair.before, ((was, was),)))
        for table in self._replayed(times, [*dict.fromkeys([pair.before.axis or "", *names])]):
            (times,) = pair.before.differences(table, [same], times)
        return times

    def _is_flat(self, times: Times, names: Sequence[str]) -> bool:
        """Whether every interval now has the same values. That gives away a snapshot whose code is opaque."""
        pair = self._pair
        table, intervals = pair.after, list(times.intervals(pair.after.unit))
        untimed = (*exp.DataType.TEMPORAL_TYPES, *_NO_EQUALITY)
        columns = [pair.columns[was] for was in names if was != pair.before.axis]
        columns = [name for name in columns if not table.types[name].is_type(*untimed)]
        if not columns or len(intervals) < 2:
            return False
        first = table.rows(columns, Times.of(intervals[:1]))
        others = (table.rows(columns, part).except_(first) for part in (Times.of(intervals[-1:]), times))
        return not any(_count(table, rows) for rows in others)

    def _purged(self, times: Times, inputs: dict[str, str]) -> Times:
        """The intervals for which one of the tables that the model reads by date has no row."""
        pair, found = self._pair, NEVER
        for key, column in inputs.items():
            parent = pair.proposal.analysis.old_snapshots.get(key)
            table = replace(pair.before, name=exp.to_table(key), axis=column, time_format="%Y-%m-%d")
            if parent and parent.is_incremental_by_time_range:
                # A parent that keeps history is checked itself.
                continue
            if parent and parent.is_materialized and key in pair.proposal.analysis.snapshots:
                table = table.named(exp.to_table(pair.proposal.analysis.snapshots[key].table_name()))
            found |= times - Times.union(table.counts(times)).aligned(table.unit)
        return found

    def _by_key(self) -> Loss | None:
        pair = self._pair
        valid_from = getattr(pair.old.model.kind, "valid_from_name", None)
        columns = {
            was: now for was, now in pair.columns.items() if not pair.before.types[was].is_type(*_NO_EQUALITY)
        }
        known = identity(pair.impact, columns, valid_from and valid_from.name)
        key = known.key or tuple(pair.before.types)
        lost = pair.before.rows(key).distinct()
        if known.is_stable:
            whole = (*key, *known.versions)
            lost = _keys(pair.before.rows(whole).except_(self._successors(whole)), key)
        if not (count := _count(pair.before, lost)):
            return None
        for table in self._replayed(stored(pair.old), key) if self._may_explain(known) else ():
            dropped = table.rows(key).except_(self._successors(key)) if known.is_stable else table.rows(key)
            lost = _keys(lost.except_(_keys(dropped, key)), key)
            count = _count(pair.before, lost)
        can_keep = (
            known.is_stable
            and pair.new.is_materialized
            and (pair.new.is_incremental or pair.new.depends_on_self)
        )
        return Loss(LossKind.GATHERED, NEVER, count, can_keep, lost) if count else None

    def _may_explain(self, known: Identity) -> bool:
        """Whether anything but the sources can have taken a key away."""
        pair, changed = self._pair, self._pair.proposal.analysis.backfill.recipes
        is_reached = (
            pair.impact.rows_changed or not known.is_stable or pair.old_model.parents & changed.keys()
        )
        return bool(is_reached or pair.proposal.mode.repairs) and not self._bereft

    def _successors(self, names: Sequence[str]) -> exp.Select:
        """The new table's rows, with the old names and types."""
        pair, values = self._pair, []
        for was in names:
            value: exp.Expr = exp.column(now := pair.columns[was], quoted=True)
            if pair.after.types[now] != pair.before.types[was]:
                value = exp.Cast(this=value, to=pair.before.types[was].copy())
            values.append(exp.alias_(value, was, quoted=True))
        return exp.select(*values).from_(pair.after.name.copy())

    def _replayed(self, times: Times, columns: Sequence[str]) -> Iterator[StoredTable]:
        """What each version of the old code gives today. One that cannot be run explains nothing."""
        pair = self._pair
        if (
            times
            and pair.is_by_time
            and pair.proposal.analysis.backfill.depends_on_batches(pair.impact.model)
        ):
            # In the very batches that filled the new table.
            times |= pair.computed
        for replay in self._replays if times else ():
            if pair.old.name not in replay.snapshots:
                continue
            try:
                yield replay.run(pair.before, pair.old.name, times, columns)
            except Exception as error:
                self._note(error)

    def _note(self, error: Exception) -> None:
        if lost_connection(error):
            raise error
        logger.info("Could not check the history of %s", self._pair.key, exc_info=True)
        self._obstacle = self._obstacle or message_of(error).partition("\n")[0]


def _keys(rows: exp.Query, key: Sequence[str]) -> exp.Select:
    return (
        exp.select(*(exp.column(name, quoted=True) for name in key)).distinct().from_(rows.subquery("found"))
    )


def _count(table: StoredTable, rows: exp.Query) -> int:
    query = exp.select(exp.Count(this=exp.Star())).from_(rows.subquery("counted"))
    return int(table.adapter.fetchall(query, quote_identifiers=True)[0][0])
