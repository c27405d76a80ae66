import random
from datetime import date, datetime, timedelta, timezone

import duckdb
import pytest
from sqlglot import exp

from planner.domain.times import (
    ALWAYS,
    DAY,
    HOUR,
    MAX_TIME,
    MIN_TIME,
    NEVER,
    Times,
    Unit,
    to_datetime,
    to_moment,
)
from planner.engines import bucket_times, within
from planner.engines.time_column import MAX_RANGES

START = to_moment(datetime(2024, 1, 1))


def span(start, end):
    return Times.between(to_moment(datetime.fromisoformat(start)), to_moment(datetime.fromisoformat(end)))


def typed(name):
    return exp.DataType.build(name, dialect="duckdb")


@pytest.mark.parametrize(
    ("value", "unit", "format", "expected"),
    [
        (None, Unit.DAY, None, NEVER),
        (date(2024, 1, 5), Unit.DAY, "%Y-%m-%d", span("2024-01-05", "2024-01-06")),
        (date(2024, 1, 5), Unit.HOUR, None, span("2024-01-05", "2024-01-06")),
        (date(2024, 2, 1), Unit.MONTH, None, span("2024-02-01", "2024-03-01")),
        (datetime(2024, 1, 5, 3), Unit.HOUR, "%Y-%m-%d", span("2024-01-05 03:00", "2024-01-05 04:00")),
        (datetime(2024, 1, 5, tzinfo=timezone(timedelta(hours=2))), Unit.DAY, None, span("2024-01-04", "2024-01-05")),
        ("2024-01-05", Unit.HOUR, "%F", span("2024-01-05", "2024-01-06")),
        ("2024-01-05 10:11:12", Unit.DAY, "%Y-%m-%d %H:%M:%S", span("2024-01-05", "2024-01-06")),
        ("05/01/2024", Unit.DAY, "%d/%m/%Y", span("2024-01-05", "2024-01-06")),
        ("2024-02", Unit.DAY, "%Y-%m", span("2024-02-01", "2024-03-01")),
        (20240105, Unit.DAY, "%Y%m%d", span("2024-01-05", "2024-01-06")),
        (2024, Unit.MONTH, "%Y", span("2024-01-01", "2025-01-01")),
        ("2024-1-5", Unit.DAY, "%Y-%m-%d", ALWAYS),
        ("2024-01-05 10:00", Unit.DAY, "%Y-%m-%d", ALWAYS),
        ("", Unit.DAY, "%Y-%m-%d", ALWAYS),
        ("01-05", Unit.DAY, "%m-%d", ALWAYS),
        ("2024-01", Unit.DAY, "%Y-%W", ALWAYS),
        ("2024-01-05", Unit.DAY, None, ALWAYS),
        (date.max, Unit.MONTH, None, ALWAYS),
        (datetime.max, Unit.DAY, None, ALWAYS),
        (1.5, Unit.DAY, "%Y", ALWAYS),
    ],
)  # fmt: skip
def test_a_bucket_stands_for_every_interval_that_its_rows_can_belong_to(value, unit, format, expected):
    assert bucket_times(value, unit, format) == expected


AXES = [
    ("DATE", "t::DATE", None),
    ("TIMESTAMP", "t", "%Y-%m-%d"),
    ("TIMESTAMP_S", "t::TIMESTAMP_S", None),
    ("TIMESTAMPTZ", "t AT TIME ZONE 'UTC'", None),
    ("TEXT", "strftime(t, '%Y-%m-%d')", "%Y-%m-%d"),
    ("TEXT", "strftime(t, '%Y/%m/%d %H')", "%Y/%m/%d %H"),
    ("INT", "strftime(t, '%Y%m%d')::INT", "%Y%m%d"),
]


@pytest.mark.parametrize(("type", "value", "format"), AXES)
def test_a_filter_keeps_the_moments_asked_for_and_whole_days_exactly(type, value, format):
    rng = random.Random(3)
    hours = [START + i * HOUR for i in range(24 * 40)]
    days = [
        Times.between(START + DAY, START + 3 * DAY),
        Times.of([(MIN_TIME, START + DAY), (START + 9 * DAY, MAX_TIME)]),
        Times.of((day, day + DAY) for day in rng.sample(hours[::24], 12)),
        NEVER,
    ]
    ragged = [Times.of((hour - 1, hour + 1) for hour in rng.sample(hours, size)) for size in (1, 5, 500)]
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'America/St_Johns'")
        db.execute(
            f'CREATE TABLE rows AS SELECT epoch_ms(t) AS moment, {value} AS "the day" '
            f"FROM range(TIMESTAMP '2024-01-01', TIMESTAMP '2024-02-10', INTERVAL 1 HOUR) AS r(t)"
        )
        for times in days + ragged:
            where = within("the day", typed(type), times, format).sql("duckdb")
            kept = {moment for (moment,) in db.execute(f"SELECT moment FROM rows WHERE {where}").fetchall()}
            wanted = {hour for hour in hours if hour in times}
            assert kept == wanted if times in days else kept >= wanted


@pytest.mark.parametrize(
    ("type", "times", "format"),
    [
        ("DATE", ALWAYS, None),
        ("TEXT", ALWAYS, "%Y-%m"),
        ("TEXT", span("2024-01-01", "2024-01-02"), None),
        ("TEXT", span("2024-01-01", "2024-01-02"), "%d/%m/%Y"),
        ("TEXT", span("2024-01-01", "2024-01-02"), "%y%m%d"),
        ("INT", span("2024-01-01", "2024-01-02"), "%Y-%m-%d"),
        ("DOUBLE", span("2024-01-01", "2024-01-02"), "%Y%m%d"),
    ],
)
def test_there_is_no_filter_for_all_time_or_where_values_do_not_sort_by_time(type, times, format):
    assert within("t", typed(type), times, format) is None


def test_thousands_of_ranges_give_a_shallow_filter_inside_one_plain_range():
    times = Times.of((START + i * DAY, START + (i + 1) * DAY) for i in range(0, 4000, 2))
    where = within("t", typed("DATE"), times)
    assert max(node.depth for node in where.walk()) < 25
    assert len(list(where.find_all(exp.GTE))) == MAX_RANGES + 1
    last = to_datetime(times.end).date()
    assert where.sql().startswith(
        f"""("t" >= CAST('2024-01-01' AS DATE) AND "t" < CAST('{last}' AS DATE)) AND"""
    )
