"""Finds the times at which two versions of a query can differ, from their tests on the time column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Final, NamedTuple

from planner.analysis.sql.meaning import Meaning
from planner.analysis.sql.recursion import with_room
from planner.analysis.sql.terms.algebra import unfixed
from planner.analysis.sql.terms.exact_numbers import same_value
from planner.analysis.sql.terms.term import Op, Term, operand
from planner.analysis.sql.time.monotonic import DAY, Bounds, Grain, apply, floor, shift
from planner.analysis.sql.time.regions import Region, Survey, TooIntricate
from planner.analysis.sql.time.specialise import Stretch
from planner.analysis.sql.time.timeline import TimeKind, Timeline
from planner.domain.times import ALWAYS, MAX_TIME, MIN_TIME, NEVER, Times, to_moment

_MOST_STRETCHES: Final = 1_000


@dataclass(frozen=True)
class Difference:
    # The values of the time column at which the row sets may differ.
    rows: Times
    # By new name, where a column may differ from its old one. Each includes `rows`.
    columns: Mapping[str, Times]
    # The query was past a limit on size, so its tests on the time column were not followed.
    is_cut_short: bool = False


class _Verdict(NamedTuple):
    true: Times
    false: Times


def difference(
    old: Meaning, new: Meaning, pairs: Mapping[str, str], time_column: str, dialect: str
) -> Difference:
    """Finds when two versions can differ. `pairs` maps new names to old ones, and holds the time column.

    Text that is compared with a literal such as '2024-01-05' is taken to begin with a date in that form.

    >>> old, new = meaning_of("SELECT day FROM t"), meaning_of("SELECT day FROM t WHERE day <> '2025-03-02'")
    >>> dates_of(difference(old, new, {"day": "day"}, "day", "duckdb").rows)
    ['2025-03-02']
    """
    before = {column.name: column.term for column in old.columns or ()}
    after = {column.name: column.term for column in new.columns or ()}
    terms = {
        name: (before[was], after[name]) for name, was in pairs.items() if was in before and name in after
    }
    same_rows = old.rows.fingerprint == new.rows.fingerprint
    settled = {name for name, (a, b) in terms.items() if same_rows and a == b}
    if same_rows and old.columns is None and new.columns is None:
        settled = {name for name, was in pairs.items() if name == was}
    rows = NEVER if same_rows and time_column in settled else ALWAYS
    columns = {name: rows if name in settled else ALWAYS for name in pairs}
    # Where the names were unknown, the rows' fingerprint covers more than the block.
    covered = all(meaning.rows.fingerprint == meaning.block.digest.hex() for meaning in (old, new))
    if time_column not in terms or settled.issuperset(pairs) or not (covered or same_rows):
        return Difference(rows, columns)
    doubtful = {name: pair for name, pair in terms.items() if rows or name not in settled}
    try:
        rows, found = with_room(lambda: _compare(old, new, terms[time_column], doubtful, dialect))
    except Exception:
        # The query is too large, too deep or of an unexpected form, so nothing is claimed of it.
        return Difference(rows, columns, is_cut_short=True)
    return Difference(rows, {name: found.get(name, times) | rows for name, times in columns.items()})


def _compare(
    old: Meaning, new: Meaning, time: tuple[Term, Term], terms: Mapping[str, tuple[Term, Term]], dialect: str
) -> tuple[Times, dict[str, Times]]:
    survey = Survey(Timeline(dialect))
    roots = [
        survey.root(meaning, term, may_be_daily=True) for meaning, term in zip((old, new), time, strict=True)
    ]
    verdicts: dict[tuple[Region, Term], _Verdict] = {}

    def collect(region: Region, test: Term) -> None:
        verdicts[region, test] = _verdict(region, test)

    # With nothing decided, this pass meets every comparison that a later one can.
    undecided = Stretch(collect, dialect)
    for side, root in enumerate(roots):
        for pair in (time, *terms.values()):
            undecided.of(root).value(pair[side])

    rows: list[tuple[int, int]] = []
    columns: dict[str, list[tuple[int, int]]] = {name: [] for name in terms}
    for start, end in _stretches(verdicts.values()):

        def decide(region: Region, test: Term, moment: int = start) -> bool | None:
            verdict = verdicts[region, test]
            return True if moment in verdict.true else False if moment in verdict.false else None

        a, b = map(Stretch(decide, dialect).of, roots)
        if a.is_empty and b.is_empty:
            continue
        if a.block != b.block or unfixed(a.value(time[0])) != unfixed(b.value(time[1])):
            rows.append((start, end))
            continue
        for name, (before, after) in terms.items():
            if not same_value(a.value(before), b.value(after), dialect):
                columns[name].append((start, end))
    return Times.of(rows), {name: Times.of(ranges) for name, ranges in columns.items()}


def _stretches(verdicts: Iterable[_Verdict]) -> list[tuple[int, int]]:
    cuts = {edge for verdict in verdicts for times in verdict for pair in times for edge in pair}
    if len(cuts) > _MOST_STRETCHES:
        raise TooIntricate
    return list(pairwise(sorted(cuts | {MIN_TIME, MAX_TIME})))


def _verdict(region: Region, test: Term) -> _Verdict:
    """The output times at which a comparison with a constant is surely true, and surely false."""
    left, right = test.args
    found = _against_a_constant(region, left, right)
    mirrored = found is None
    found = found or _against_a_constant(region, right, left)
    if found is None:
        return _Verdict(NEVER, NEVER)
    bounds, least, most = found
    less, no_more = bounds.surely_at_most(least - 1), bounds.surely_at_most(least)
    more, no_less = bounds.surely_at_least(most + 1), bounds.surely_at_least(most)
    if mirrored:
        less, no_more, more, no_less = more, no_less, less, no_more
    match test.op:
        case Op.LT:
            return _Verdict(less, no_less)
        case Op.LTE:
            return _Verdict(no_more, more)
        case Op.NEQ:
            return _Verdict(less | more, no_more & no_less)
    return _Verdict(no_more & no_less, less | more)


def _against_a_constant(region: Region, value: Term, constant: Term) -> tuple[Bounds, int, int] | None:
    timeline = region.survey.timeline
    if value.op == "Year" or (value.op == "Extract" and operand(value, "this") == "YEAR"):
        return _against_a_year(region, value.args[0], unfixed(constant))
    bounds, moments = region.bounds(value), timeline.constant(constant)
    if bounds is None or moments is None:
        return None
    own, theirs = timeline.beside(value, constant), timeline.beside(constant, value)
    if own is None or theirs is None:
        return None
    return bounds.then(*own), apply(theirs[0], moments[0]), apply(theirs[1], moments[1])


def _against_a_year(region: Region, value: Term, year: Term) -> tuple[Bounds, int, int] | None:
    bounds, kind = region.bounds(value), region.survey.timeline.kind(value)
    if bounds is None or kind is TimeKind.OTHER or year.op != Op.NUMBER:
        return None
    if not (year.data.isdecimal() and len(year.data) == 4 and 1000 <= int(year.data) < 9000):
        return None
    slack, to_year = DAY * (kind is TimeKind.ZONED), floor(Grain(months=12))
    moment = to_moment(datetime(int(year.data), 1, 1)) * 1000
    return bounds.then(shift(-slack) + to_year, shift(slack) + to_year), moment, moment
