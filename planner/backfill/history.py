"""Which history a table holds that computing it again may not bring back, and where it has lost some."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from planner.changes.settings import key_columns, mixes_columns
from planner.domain.model import Kind, Model
from planner.domain.times import Times, Unit
from planner.domain.verdicts import Category, ColumnChange
from planner.reach import Impact, Impacts
from planner.reach.side import Side, has_side_effects
from planner.sql import reaches

RowCounts = Mapping[Times, int]
"""The number of a table's rows in each stretch of time that has any. No stretch is longer than it must be."""


def gathers(model: Model) -> bool:
    """Whether each run adds to what earlier runs left, with no time column to tell them apart."""
    return (
        model.kind.accumulates or model.kind is Kind.OTHER or (model.kind is Kind.FULL and model.reads_itself)
    )


def doubted(impacts: Impacts, is_edited: Callable[[str], bool]) -> set[str]:
    """The models in which no change is known, and one is at most suspected.

    That is so where the output is proven the same, and where code that the analysis cannot read has only
    been reformatted, or reads tables that only gained columns. `is_edited` ignores formatting.
    """
    found: set[str] = set()
    for impact in impacts:
        model = impact.model
        if impact.old is None or impact.new is None or impact.is_requested or impact.history:
            continue
        parents = [impacts.by_key[key] for key in model.parents if key in impacts.by_key]
        if impact.has_same_output:
            found.add(model.key)
        elif not (impact.reshaped or model.changed_inputs or (impact.edit and is_edited(model.key))):
            meaning = impacts.after.meaning(model.key)
            is_unread = has_side_effects(model) or bool(meaning and meaning.obstacle)
            harmless = (
                p.model.key in found or (is_unread and p.category is Category.NON_BREAKING) for p in parents
            )
            found.update([model.key] if all(harmless) and (is_unread or not impact.edit) else [])
    return found


def emptied(before: RowCounts, after: RowCounts, unit: Unit) -> Times:
    """The intervals that had rows and have none now, with those that the same purge cut short.

    A purge takes the oldest rows first. So it shows too in an interval that has lost its first days, and
    in one that follows an emptied interval and has fewer rows.
    """
    (old_rows, old_starts), (new_rows, new_starts) = _by_interval(before, unit), _by_interval(after, unit)
    covered, found, follows_a_loss = Times.union(after), [], False
    for interval in sorted(old_rows, key=lambda times: times.start):
        if interval in new_rows:
            is_cut = follows_a_loss or new_starts[interval] > old_starts[interval]
            is_lost, follows_a_loss = is_cut and new_rows[interval] < old_rows[interval], False
        else:
            is_lost = follows_a_loss = not interval & covered
        found += [interval] if is_lost else []
    return Times.union(found)


def shrunk(before: RowCounts, after: RowCounts, unit: Unit) -> Times:
    """The intervals that have fewer rows than they had."""
    return Times.union(_by_interval(before, unit)[0] - _by_interval(after, unit)[0])


def _by_interval(counts: RowCounts, unit: Unit) -> tuple[Counter[Times], dict[Times, int]]:
    """Each interval's rows, and the moment at which they begin."""
    rows: Counter[Times] = Counter()
    starts: dict[Times, int] = {}
    for stretch, count in counts.items():
        interval = stretch.aligned(unit)
        rows[interval] += count
        starts[interval] = min(starts.get(interval, stretch.start), stretch.start)
    return rows, starts


@dataclass(frozen=True)
class Stamping:
    """A time-range model whose dates come from the run or from a calendar, and not from its sources' rows.

    Such a model has rows for an interval whatever its sources hold, so a loss shows only in its values.
    """

    dated_inputs: Mapping[str, str] | None
    """The date column of each table that it reads by interval. None for a snapshot, which reads a table
    as it stands at the time of the run."""


def stamping(side: Side, model: Model) -> Stamping | None:
    """None for a model whose rows bring their own dates, and for one that the analysis cannot read."""
    meaning, clock = side.meaning(model.key), model.time_column
    if meaning is None or meaning.obstacle or clock is None or clock not in meaning.by_name:
        return None
    reads = meaning.rows.inputs.union(*(column.inputs for column in meaning.columns or ()))
    dates = {read for read in meaning.column(clock).inputs if read.column}
    calendars = {read.table for read in dates}
    others = {read.table for read in reads} - calendars - {model.key}
    if not others or any(read.column and read.table in calendars and read not in dates for read in reads):
        return None
    bounds = reaches(meaning, clock, model.engine, batch=model.unit if model.batch_size == 1 else None)
    dated = {
        table: column
        for table in others
        for column, reach in bounds.get(table, {}).items()
        if all(low is not None and high is not None for low, high in reach.uses)
    }
    return Stamping(dated if dated.keys() == others else None)


@dataclass(frozen=True)
class Identity:
    """How the rows of a table that gathers are recognized in its successor. The names are the old table's."""

    key: tuple[str, ...]
    versions: tuple[str, ...]
    """Further columns that must not change under a key, since no source can restore them."""
    is_stable: bool
    """Whether the edit leaves the key as it is, so that the new table can be searched for it."""


def identity(impact: Impact, successors: Mapping[str, str], valid_from: str | None) -> Identity:
    """`successors` has the new name of each old column that continues. `valid_from` is an SCD table's."""
    old = impact.old
    assert old is not None
    retyped = {edit.name for edit in impact.columns if edit.change is ColumnChange.RETYPED}
    same = tuple(name for name, now in successors.items() if now not in impact.changed | retyped)
    key = old.settings["unique_key"].columns if "unique_key" in old.settings else sorted(key_columns(old))
    if not key:
        return Identity(same or tuple(successors), (), is_stable=bool(same))
    is_stable = all(name in same or successors.get(name) in retyped for name in key)
    is_edited = impact.changed or impact.causes.get(None) or (impact.edit and impact.edit.settings)
    versions = [valid_from] if valid_from and valid_from in successors else []
    if impact.same_rows and not is_edited and (old.kind is Kind.SCD or mixes_columns(old)):
        versions += same
    return Identity(tuple(key), tuple(name for name in dict.fromkeys(versions) if name not in key), is_stable)
