"""Maps the times at which an input table changes to the times at which a query's output can change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from planner.analysis.sql.meaning import Meaning
from planner.analysis.sql.recursion import with_room
from planner.analysis.sql.terms.term import Op, Term
from planner.analysis.sql.time.monotonic import Bounds, Grain, apply, at_least, at_most
from planner.analysis.sql.time.regions import Survey, explore, time_term
from planner.analysis.sql.time.timeline import WHOLE_DAYS, Timeline
from planner.domain.times import MAX_TIME, MIN_TIME, Times, Unit


@dataclass(frozen=True)
class Reach:
    """A function from the changed times of one input column to the output times that can change."""

    uses: frozenset[Bounds]
    whole_days: bool

    def __call__(self, changed: Times) -> Times:
        if self.whole_days:
            changed = changed.aligned(Unit.DAY)
        ranges = []
        for low, high in self.uses:
            earliest = None if high is None else at_least(high)
            latest = None if low is None else at_most(low)
            for start, end in changed:
                first = (
                    MIN_TIME
                    if earliest is None or start == MIN_TIME
                    else apply(earliest, start * 1000) // 1000
                )
                stop = (
                    MAX_TIME
                    if latest is None or end == MAX_TIME
                    else apply(latest, end * 1000 - 1) // 1000 + 1
                )
                ranges.append((first, stop))
        return Times.of(ranges)


def reaches(
    meaning: Meaning, time_column: str, dialect: str, *, batch: Unit | None = None
) -> Mapping[str, Mapping[str, Reach]]:
    """Finds the input columns that bound what each output time reads, by table key and slot key.

    >>> found = reaches(meaning_of("SELECT day + INTERVAL 1 DAY AS due FROM t"), "due", "duckdb")
    >>> dates_of(found['"t"']["day"](days("2025-03-02")))
    ['2025-03-03']
    """
    time = time_term(meaning, time_column, dialect)
    if time is None:
        return {}
    try:
        return with_room(lambda: _reaches(meaning, time, dialect, batch))
    except Exception:
        # The query is too large, too deep or of an unexpected form, so nothing is claimed of it.
        return {}


def _reaches(meaning: Meaning, time: Term, dialect: str, batch: Unit | None) -> dict[str, dict[str, Reach]]:
    timeline = Timeline(dialect)
    uses: dict[str, list[dict[str, Bounds]]] = defaultdict(list)
    daily = set()
    root = Survey(timeline, Grain.of(batch) if batch else None).root(meaning, time)
    for region, block in explore(root, meaning, lambda _, term: bool(term.inputs or term.atoms)):
        for owner in block.args if block.op == Op.BLOCK else ():
            node = owner.inner[0] if owner.op == Op.ATOM else owner
            if node.op == Op.OPAQUE:
                for source in node.inputs:
                    uses[source.table].append({})
            elif node.op == Op.TABLE:
                slots = {
                    term.inner[0]: bounds
                    for term, bounds in region.facts.items()
                    if term.op == Op.REF and owner in term.atoms and term.inner[0].op == Op.SLOT
                }
                uses[node.data].append({slot.note.key: bounds for slot, bounds in slots.items()})
                daily |= {slot.data[:2] for slot in slots if timeline.kind(slot) in WHOLE_DAYS}
    found = {
        table: {
            slot: Reach(frozenset(use[slot] for use in its_uses), (table, slot) in daily)
            for slot in sorted(its_uses[0])
            if all(slot in use for use in its_uses)
        }
        for table, its_uses in uses.items()
    }
    return {table: slots for table, slots in found.items() if slots}
