"""Splits a table's missing intervals into those to copy and those to run."""

from __future__ import annotations

from dataclasses import dataclass

from planner.domain.model import Kind, Model
from planner.domain.times import NEVER, Times


@dataclass(frozen=True, slots=True)
class Work:
    run: Times = NEVER
    copy: Times = NEVER


@dataclass(frozen=True, slots=True)
class Task:
    """What an apply will do for one model, at most, and what the report needs to know about it."""

    missing: Times = NEVER
    """What its table lacks and is to get."""
    settled: Times = NEVER
    """What could be copied from the old table, were it right."""
    work: Work = Work()
    held: Times = NEVER
    """What a dev environment must leave out, because production has yet to compute it upstream."""
    outdated: Times = NEVER
    """What an earlier apply built, and must be built again."""
    lost: Times = NEVER
    """History that the old table has and the new one will not."""
    total: Times = NEVER
    """What a build from scratch would run."""
    stock: Times = NEVER
    """What SQLMesh alone would run."""
    stock_keeps_table: bool = False
    audits: tuple[str, ...] = ()
    """The audits that will run on stored data."""
    is_built: bool = False
    """Whether an earlier apply already filled the new table."""
    may_follow: bool = False
    """Whether late rows in a recomputed table upstream can add intervals to `work`."""


def split(model: Model, missing: Times, settled: Times, stale: Times) -> Work:
    """Splits a table's `missing` intervals into those to run and those to copy from its old table.

    `settled` is what the old table holds and will not compute again; `stale` is where it may be wrong.

    >>> both, last = days("2025-03-01", "2025-03-02"), days("2025-03-02")
    >>> work = split(Model("m", "m", Kind.TIME_RANGE), missing=both, settled=both, stale=last)
    >>> dates_of(work.copy), dates_of(work.run)
    (['2025-03-01'], ['2025-03-02'])
    """
    if model.kind is Kind.TIME_RANGE:
        copy = (missing & settled) - stale.aligned(model.unit)
        if model.reads_itself:
            copy -= (missing - copy).onward()
        return Work(missing - copy, copy)
    # Any other table is copied whole or not at all.
    if stale or not missing & settled:
        return Work(missing)
    rest = missing - settled
    if rest and (not model.kind.accumulates or rest.start < settled.start):
        return Work(missing)
    return Work(rest, settled)
