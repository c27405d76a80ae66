"""The source tables, and awkward rows for them."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from planner.domain.times import DAY, Times, to_moment
from tests.soundness.tree import Type

# A week begins on the third of these days, and a month on the fourth.
DAYS = tuple(date(2023, 7, 29) + timedelta(days) for days in range(5))
_FIRST = to_moment(datetime.combine(DAYS[0], datetime.min.time()))
HISTORY = Times.between(_FIRST, _FIRST + len(DAYS) * DAY)

SCHEMAS = {
    "raw.orders": {
        "ds": "DATE",
        "k": "INT",
        "n": "INT",
        "price": "DECIMAL(9, 2)",
        "tag": "TEXT",
        "shipped": "DATE",
    },
    "raw.events": {"ds": "DATE", "k": "INT", "n": "BIGINT", "tag": "TEXT", "ts": "TIMESTAMP", "dt": "TEXT"},
    "raw.kinds": {"k": "INT", "price": "DECIMAL(9, 3)", "tag": "TEXT"},
}
_TYPES = {"DATE": Type.DATE, "TIMESTAMP": Type.TIMESTAMP, "TEXT": Type.TEXT}
SOURCES = {
    table: {n: Type.DAY_TEXT if n == "dt" else _TYPES.get(t, Type.NUMBER) for n, t in columns.items()}
    for table, columns in SCHEMAS.items()
}
_SIZES = {"raw.orders": 14, "raw.events": 11, "raw.kinds": 3}
_VALUES = {
    "k": ("0", "1", "1", "2", "3"),
    "n": ("-1", "0", "1", "2", "2", "3", "7"),
    "price": ("-0.5", "0", "0.25", "1", "1.49", "1.5", "2.5", "2.555"),
    "tag": ("''", "'a'", "'a'", "'A'", "'b'", "'1'", "'01'"),
}


@dataclass(frozen=True)
class Data:
    rows: tuple[tuple[str, str], ...]
    """Each is a table's name and a row of it, in SQL."""
    is_declared: bool = True
    """Whether the project knows the sources' columns, as from `external_models.yaml`."""


def data(random):
    rows = []
    for table, size in _SIZES.items():
        days = [*DAYS, *DAYS, DAYS[0] - timedelta(1), DAYS[-1] + timedelta(1)]
        if random.random() < 0.4:
            empty = random.choice(DAYS)
            days = [day for day in days if day != empty]
        for _ in range(0 if random.random() < 0.05 else size):
            row = ", ".join(_value(name, days, random) for name in SCHEMAS[table])
            rows += [(table, f"({row})")] * (2 if random.random() < 0.15 else 1)
    return Data(tuple(rows), is_declared=random.random() < 0.85)


def _value(name, days, random):
    if random.random() < (0.15 if name in _VALUES else 0.07):
        return "NULL"
    if name in _VALUES:
        return random.choice(_VALUES[name])
    time = random.choice((" 00:00:00", " 12:00:00", " 23:59:59.5")) if name == "ts" else ""
    return f"'{random.choice(days)}{time}'"
