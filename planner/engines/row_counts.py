"""The SQL that counts a table's rows, in all and by interval."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from sqlglot import exp

from planner.domain.times import MAX_TIME, Times, Unit
from planner.engines.aliases import unhidden
from planner.engines.profiles import ENGINES
from planner.engines.time_column import bucket, within


def row_count(table: exp.Table, where: exp.Expr | None = None) -> exp.Select:
    return exp.select(exp.Count(this=exp.Star())).from_(table.copy()).where(where)


def catalog_row_count(engine: str, table: exp.Table) -> exp.Select | None:
    """The catalog's own estimate, where COUNT(*) would scan the table. It is not above 0 if there is none."""
    if engine != "postgres":
        return None
    name = exp.table_(table.name, table.db, quoted=True).sql(dialect=engine)
    is_table = exp.column("oid").eq(exp.func("to_regclass", exp.Literal.string(name)))
    return exp.select("reltuples").from_("pg_catalog.pg_class").where(is_table)


def numbered(queries: Sequence[exp.Select]) -> exp.Query:
    """The rows of all these queries in one statement, each after the place of its query.

    >>> numbered([row_count(exp.table_("a")), row_count(exp.table_("b"))]).sql()
    'SELECT 0 AS place, COUNT(*) FROM a UNION ALL SELECT 1 AS place, COUNT(*) FROM b'
    """
    parts: list[exp.Query] = []
    for place, query in enumerate(queries):
        parts.append(part := query.copy())
        part.set("expressions", [exp.alias_(exp.Literal.number(place), "place"), *part.expressions])
    return reduce(lambda left, right: exp.Union(this=left, expression=right, distinct=False), parts)


def any_row(table: exp.Table) -> exp.Select:
    return exp.select(exp.Literal.number(1)).from_(table.copy()).limit(1)


def counts_by_bucket(
    engine: str,
    table: exp.Table | exp.Subquery,
    column: str,
    type: exp.DataType,
    unit: Unit,
    where: exp.Expr | None,
    counted: Sequence[str] = (),
    summed: Sequence[str] = (),
) -> exp.Select:
    """The rows for each interval, or for each day where intervals are longer. See `bucket_times`.

    After the bucket and its rows come the values in each `counted` column, and the sum of the absolute
    values in each `summed` one.
    """
    value: exp.Expr = exp.column(column, quoted=True)
    if engine in ENGINES:
        value = bucket(
            ENGINES[engine], exp.column(column, quoted=True), type, unit if unit.length else Unit.DAY
        )
    elif type.is_type(*exp.DataType.TEMPORAL_TYPES):
        value = exp.cast(value, "date")
    inputs: list[exp.Expr] = [exp.column(name, quoted=True) for name in counted]
    inputs += [exp.Abs(this=exp.cast(exp.column(name, quoted=True), "double")) for name in summed]
    named = [each.as_(f"value_{place}") for place, each in enumerate(inputs)]
    figures = [
        (exp.Count if place < len(counted) else exp.Sum)(this=exp.column(f"value_{place}"))
        for place in range(len(inputs))
    ]
    buckets = exp.select(value.as_("bucket"), *named).from_(table.copy()).where(where)
    totals = exp.select("bucket", exp.Count(this=exp.Star()), *figures)
    return totals.from_(unhidden(engine, buckets).subquery("buckets")).group_by("bucket")


def counts_by_interval(
    table: exp.Table,
    column: str,
    type: exp.DataType,
    time_format: str | None,
    intervals: Sequence[tuple[int, int]],
) -> exp.Select | None:
    """One row, with a count for each interval and a last one for all later times.

    None if the column cannot be cut by time. Nothing before the first interval is read.
    """
    spans = [Times.between(*interval) for interval in (*intervals, (intervals[-1][1], MAX_TIME))]
    tests = [within(column, type, span, time_format) for span in spans]
    if not all(tests):
        return None
    counts = [exp.Count(this=exp.case().when(test, exp.Literal.number(1))) for test in tests if test]
    recent = within(column, type, Times.between(intervals[0][0], MAX_TIME), time_format)
    return exp.select(*counts).from_(table.copy()).where(recent)
