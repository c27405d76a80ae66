"""Derives signs from a log of ingestion runs, for the tables that are loaded outside SQLMesh."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import Final

from planner.analysis.graph.names import parts_of
from planner.domain import phrases
from planner.domain.signs import Check, Symptom, Weight
from planner.domain.times import DAY, to_moment
from planner.operations.triage.diagnosis import Sign
from planner.operations.triage.volumes import volume

RUNS_KEPT: Final = 30
"""How many of each table's latest runs are read."""

_SUCCESS: Final = re.compile(r"succe(ss(ful(ly)?)?|eded)|ok|done|completed?|finished|loaded|pass(ed)?|true")
_FAILURE: Final = re.compile(
    r".*(fail|error|abort|cancel|time[d _-]*out|kill|crash|unsuccess|incomplete|partial).*|false"
)
_NOT_DONE: Final = re.compile(
    r"running|started|in.?progress|pending|queued|scheduled|waiting|skipped|.*retry.*"
)


@dataclass(frozen=True, slots=True)
class Load:
    """One run in the ingestion log."""

    table: str
    day: date
    status: str
    rows: int | None = None
    finished: datetime | None = None
    """In UTC, with no zone."""

    @property
    def state(self) -> str:
        return unicodedata.normalize("NFKC", self.status).strip(" .!\0").casefold()

    @property
    def has_failed(self) -> bool:
        return bool(_FAILURE.fullmatch(self.state))

    @property
    def order(self) -> tuple[date, datetime]:
        """Sorts by the day loaded first, since a late repair of an earlier day is not the latest run."""
        return self.day, self.finished or datetime.min

    def __str__(self) -> str:
        finished = f" (finished {self.finished:%Y-%m-%d %H:%M})" if self.finished else ""
        return f"Its latest load, for {self.day}{finished},"


def by_table(
    loads: Iterable[Load], keys: Collection[str], sources: Collection[str]
) -> tuple[dict[str, list[Load]], list[str]]:
    """Each table's loads, oldest first; and the log's names that can mean several tables.

    A name is taken in any case, and may leave out the catalog and the schema.
    """
    meant = defaultdict(list)
    for key in keys:
        parts = tuple(part.casefold() for part in parts_of(key))
        for start in range(len(parts)):
            meant[parts[start:]].append(key)
    found, unclear = defaultdict(list), set()
    for load in loads:
        name = tuple(part.strip().casefold() for part in parts_of(load.table.strip()))
        candidates = meant.get(name, [])
        candidates = [key for key in candidates if key in sources] or candidates
        if len(candidates) == 1:
            found[candidates[0]].append(load)
        elif candidates:
            unclear.add(load.table.strip())
    ordered = {key: sorted(each, key=lambda load: load.order)[-RUNS_KEPT:] for key, each in found.items()}
    return ordered, sorted(unclear)


def load_signs(key: str, log: Mapping[str, Sequence[Load]], now: datetime) -> Iterator[Sign]:
    loads = log[key]
    latest = loads[-1]
    if latest.has_failed or _NOT_DONE.fullmatch(latest.state):
        symptom = Symptom.LOAD_FAILED if latest.has_failed else Symptom.NOT_LOADED
        message = f"{latest} has the status {latest.status}."
        yield Sign(Check.RUN, message, symptom, Weight.FAULT, _day_before(latest.day))
    else:
        yield from _rows(loads)
    yield _freshness(loads, max(each[-1].day for each in log.values()), now)


def _rows(loads: Sequence[Load]) -> Iterator[Sign]:
    latest = loads[-1]
    ended = "succeeded"
    if not _SUCCESS.fullmatch(latest.state):
        ended = "ended"
        status = f"the status {latest.status}" if latest.state else "no status"
        yield Sign(
            Check.RUN, f"{latest} has {status}, which is neither success nor failure.", None, Weight.HINT
        )
    if latest.rows is None:
        yield Sign(Check.RUN, f"{latest} {ended}, and the log has no row count for it.")
        return
    counted = [load for load in loads if load.rows is not None and not _NOT_DONE.fullmatch(load.state)]
    # A failed attempt wrote nothing that counts, but one whose day was never made good leaves a backlog.
    good_days = {load.day for load in counted if not load.has_failed}
    counted = [load for load in counted if not (load.has_failed and load.day in good_days)]
    is_daily = all((b.day - a.day).days == 1 for a, b in pairwise(counted))
    counts = [0 if load.has_failed else load.rows or 0 for load in counted]
    found = volume(counts, 7 if is_daily else None)
    rows = phrases.counted(found.rows, "row") if found.rows else "nothing"
    again = f" So did the {found.empty_for - 1:,} before." if found.empty_for > 2 else ""
    message = f"{latest} {ended} and wrote {rows}{found.beside_usual if found.symptom else ''}.{again}"
    yield Sign(
        Check.ROWS, message, found.symptom, found.weight, _day_before(counted[-max(found.empty_for, 1)].day)
    )


def _freshness(loads: Sequence[Load], newest_in_log: date, now: datetime) -> Sign:
    latest, days = loads[-1], sorted({load.day for load in loads})
    step = median_low([after - before for before, after in pairwise(days)] or [timedelta(days=1)])
    due = latest.day + step
    if step.days == 1 and days[-1] - days[0] >= timedelta(days=14):
        weekdays = {day.weekday() for day in days}
        while due.weekday() not in weekdays:
            due += timedelta(days=1)
    # Logs date a run by the day that it ran, or by the day that it loaded. Its own habit tells when it ends.
    habits = [load.finished - _midnight(load.day) for load in loads if load.finished]
    habit = median_low(habits) if habits else timedelta(0) if due <= newest_in_log else timedelta(days=2)
    grace = timedelta(0) if due <= newest_in_log and step.days == 1 else step / 4
    if now <= _midnight(due) + habit + grace:
        return Sign(Check.FRESHNESS, f"Its next load, for {due}, is not overdue.")
    message = f"The log has no load for {due}: the latest is for {latest.day}."
    # One load, long ago, shows no habit.
    weight = Weight.HINT if len(days) == 1 and (newest_in_log - due).days > 1 else Weight.FAULT
    return Sign(Check.FRESHNESS, message, Symptom.NOT_LOADED, weight, _day_before(due))


def _day_before(day: date) -> int:
    """The start of the previous day, since a run often loads the day before its own."""
    return to_moment(_midnight(day)) - DAY


def _midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day)
