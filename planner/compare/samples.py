"""Fetches a few of the rows that differ, as samples for a comparison report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final, Literal, NamedTuple

from planner.compare.measure import Matches, MeasuredDifference
from planner.engines import row_differences
from planner.engines.fields import Field
from planner.mesh.features.model_pair import Warehouse

MAX_SAMPLES: Final = 100

Values = dict[str, str | None]


class Sample(NamedTuple):
    kind: Literal["changed", "added", "lost", "duplicate"]
    key: Values
    old: Values
    new: Values


def samples(found: MeasuredDifference, limit: int) -> list[Sample]:
    """Up to `limit` of each kind."""
    tables, counts = found.tables, found.whole.matches
    if not limit:
        return []
    if not tables.key:
        return list(whole_rows(tables.warehouse, found.sides, found.fields, counts, limit))
    taken = list(_changed(found, limit)) if found.whole.changed else []
    kinds: dict[row_differences.KeyProblem, int] = {
        "lost": counts.keys_lost,
        "added": counts.keys_added,
        "duplicate": counts.old_duplicates + counts.new_duplicates,
    }
    for kind in filter(kinds.__getitem__, kinds):
        query = row_differences.odd_keys(found.sides, tables.key, kind, limit, whole_rows=False)
        taken += [Sample(kind, _named(tables.key, row), {}, {}) for row in tables.warehouse.fetch(query)]
    return taken


def whole_rows(
    warehouse: Warehouse, sides: row_differences.Sides, fields: Sequence[Field], counts: Matches, limit: int
) -> Iterator[Sample]:
    if limit and fields and counts.rows_lost:
        for row in warehouse.fetch(row_differences.odd_keys(sides, fields, "lost", limit, whole_rows=True)):
            yield Sample("lost", {}, _named(fields, row), {})
    if limit and fields and counts.rows_added:
        for row in warehouse.fetch(row_differences.odd_keys(sides, fields, "added", limit, whole_rows=True)):
            yield Sample("added", {}, {}, _named(fields, row))


def _changed(found: MeasuredDifference, limit: int) -> Iterator[Sample]:
    key = found.tables.key
    fields = [found.tables.fields[name] for name in found.whole.moved]
    for row in found.tables.warehouse.fetch(
        row_differences.changed_rows(found.sides, found.pairing, fields, limit)
    ):
        old, new, differs = (row[len(key) + place :: 3] for place in range(3))
        shown = [place for place in range(len(fields)) if differs[place]]
        yield Sample(
            "changed",
            _named(key, row),
            {fields[place].name: old[place] for place in shown},
            {fields[place].name: new[place] for place in shown},
        )


def _named(fields: Sequence[Field], row: Sequence[str | None]) -> Values:
    return {field.name: value for field, value in zip(fields, row, strict=False)}
