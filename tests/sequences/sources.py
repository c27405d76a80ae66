"""The source tables, and the ways in which they move between steps.

Like every model, a source has a key `k`, perhaps a time `t`, and values that are never negative or NULL. The rows of
days to come are there from the start, so that a source which no step changes really stands still.
"""

from dataclasses import dataclass
from datetime import date, timedelta

START = date(2025, 2, 25)
"""The first day of most models. Sequences run from here across the end of a month, and the end of a week."""


@dataclass(frozen=True)
class Source:
    name: str
    grain: str | None
    """`hour` or `day`, or None for a table that holds only the current state."""
    time_format: str | None
    has_duplicates: bool = False

    @property
    def table(self):
        return f"src.{self.name}"


SOURCES = {
    source.name: source
    for source in [
        Source("orders", "day", "DATE"),
        Source("clicks", "hour", "TIMESTAMP"),
        Source("deliveries", "day", "DATE", has_duplicates=True),
        Source("customers", None, None),
    ]
}
VALUES = ("a", "b")

# Customer 1 is seen on the first day only, so a purge takes a gathered key with it. 30 January is for monthly models.
CREATE = f"""
CREATE SCHEMA src;
CREATE TABLE src.orders AS
SELECT DATE '{START}' + d::INT AS t, k::INT AS k, ((d + 30) * (k + 2) % 11)::INT AS a, (d + 30 + k * 3)::INT AS b
FROM (FROM range(14) UNION ALL VALUES (-26)) AS days(d), range(1, 5) AS keys(k)
WHERE CASE k WHEN 1 THEN d <= 0 WHEN 4 THEN d % 2 = 1 ELSE TRUE END;
CREATE TABLE src.clicks AS
SELECT t + TO_HOURS(h) AS t, k, (a + h) % 11 AS a, b FROM src.orders, (VALUES (1), (23)) AS hours(h) WHERE h = 1 OR k = 2;
CREATE TABLE src.deliveries AS FROM src.orders UNION ALL FROM src.orders WHERE k = 2;
CREATE TABLE src.customers AS SELECT k::INT AS k, (k * 5 % 11)::INT AS a, (k * 10)::INT AS b FROM range(1, 5) AS keys(k);
"""
EXTERNAL_MODELS = "".join(
    f"- name: {source.table}\n  columns: {{{f't: {source.time_format}, ' if source.grain else ''}k: INT, a: INT, b: INT}}\n"
    for source in SOURCES.values()
)


def draw_move(random, source, today, new_key):
    """A statement that purges, corrects, adds or deletes rows of the source."""
    key, value = random.randint(1, 4), random.choice(VALUES)
    delete_key = f"DELETE FROM {source.table} WHERE k = {key}"
    correct = f"UPDATE {source.table} SET {value} = {value} + 5 WHERE "
    if source.grain is None:
        add = f"INSERT INTO {source.table} VALUES ({new_key}, 6, 60)"
        return random.choice([delete_key, f"{correct}k = {key}", f"{correct}k > 1", add])
    day = START + timedelta(random.randrange((today - START).days))
    purge = f"DELETE FROM {source.table} WHERE t < '{START + timedelta(random.randint(1, 2))}'"
    late = f"INSERT INTO {source.table} VALUES ('{day}', {new_key}, 6, 60)"
    return random.choice([purge, purge, purge, f"{correct}t::DATE = '{day}'", late, late, delete_key])
