"""Every claim about time, checked by running generated queries. PLANNER_SQL_QUERIES sets how many."""

import os
import random
import re
from collections import Counter

import pytest

from planner.analysis.sql import batch_dependence, difference, reaches
from planner.domain.times import DAY, Times, Unit
from tests.analysis.sql.warehouse import DAYS, differing, fill, fingerprints, moment, run, stored

QUERIES = int(os.environ.get("PLANNER_SQL_QUERIES", "120"))

# Each relation has a date t and two integers k and v. [old|new] marks a place that an edit can change.
GRAMMAR = {
    "TABLE": [
        "SELECT ds AS t, cid AS k, qty AS v FROM o",
        "SELECT ds AS t, cid AS k, cost AS v FROM d",
        "SELECT shipped AS t, id AS k, qty AS v FROM o",
        "SELECT ts::DATE AS t, cid AS k, qty AS v FROM o WHERE TEST(ts)",
    ],
    "QUERY": [
        "SELECT * FROM (INNER) WHERE TEST(t)",
        "SELECT t, k, VALUE AS v FROM (INNER)",
        "SELECT DATE '2024-01-04' AS t, k, v FROM (INNER) s WHERE [s.t = DATE '2024-01-04'|TRUE]",
        "SELECT MOVED(t)::DATE AS t, k, v FROM (INNER)",
        "SELECT t, MAX(k) AS k, SUM(VALUE)::INT AS v FROM (INNER) GROUP BY t",
        "SELECT MAX(t) AS t, k, COUNT(*)::INT AS v FROM (INNER) GROUP BY k",
        "SELECT t, k, COUNT(*)::INT AS v FROM (INNER) GROUP BY CUBE (t, k)",
        "SELECT DISTINCT t, k, VALUE AS v FROM (INNER)",
        "SELECT t, k, SUM(VALUE) OVER (FRAME)::INT AS v FROM (INNER)",
        "SELECT * FROM (INNER) QUALIFY RANK() OVER (FRAME) < 4",
        "SELECT * FROM (INNER) ORDER BY t, k, v LIMIT 12",
        "(INNER) UNION ALL (INNER)",
        "(INNER) UNION (INNER)",
        "(INNER) EXCEPT (INNER)",
        "SELECT EITHER AS t, a.k, b.v FROM (INNER) a SIDE JOIN (INNER) b ON LINK AND TEST(EITHER)",
        "SELECT EITHER AS t, b.k, IF(TEST(EITHER), a.v, 7) AS v FROM (INNER) a SIDE JOIN (INNER) b ON LINK",
        "WITH s AS (INNER) SELECT EITHER AS t, a.k, b.v FROM s a SIDE JOIN s b ON LINK WHERE TEST(EITHER)",
        "SELECT a.* FROM (INNER) a ANTI JOIN (INNER) b ON LINK",
        "SELECT t, k, (SELECT COUNT(*) FROM (INNER) b WHERE LINK)::INT AS v FROM (INNER) a",
    ],
    "TEST": [
        "TRUE", "TRUE", "[TRUE|DATED(_)]", "[DATED(_)|DATED(_)]", "DATED(_)", "[TRUE|(DATED(_) OR DATED(_))]",
        "_ BETWEEN @start_date AND @end_date", "MOVED(_) >= MOVED(@start_date)", "_ < @end_date + 1",
    ],
    "DATED": ["MOVED(_) >= DAY", "MOVED(_) > DAY", "_ < DAY", "_ <= DAY", "_ <> DAY", "_ NOT IN (DAY, DAY)", "NOT (_ = DAY)"],
    "MOVED": ["_", "_", "(_ + INTERVAL 1 day)", "(_::DATE - 2)", "(_ - INTERVAL 5 HOUR)", "date_trunc('week', _)"],
    "VALUE": ["v", "[v|IF(DATED(t), v + 1, v)]", "[v|CASE WHEN DATED(t) THEN v END]", "CASE WHEN [DATED(t)|DATED(t)] THEN k ELSE v END"],
    "FRAME": [
        "", "PARTITION BY t", "PARTITION BY k", "PARTITION BY k ORDER BY t", "ORDER BY t DESC", "ORDER BY t NULLS FIRST",
        "ORDER BY t RANGE BETWEEN INTERVAL 1 day PRECEDING AND CURRENT ROW", "ORDER BY t DESC RANGE INTERVAL 1 day PRECEDING",
    ],
    "SIDE": ["", "LEFT", "RIGHT", "FULL"],
    "EITHER": ["a.t", "a.t", "b.t", "a_or_b"],
    "LINK": ["a.t = b.t", "a.t = b.t AND a.k = b.k", "a.k = b.k", "MOVED(a.t) = b.t", "a.k = b.k AND b.t BETWEEN a.t - 1 AND a.t", "a.k = b.k AND a.t > b.t"],
    "DAY": [f"DATE '{day}'" for day in DAYS] + ["'2024-01-04'", "TIMESTAMP '2024-01-05 12:30:00'"],
}  # fmt: skip
SYMBOL = re.compile(rf"\b(INNER|{'|'.join(GRAMMAR)})\b(?:\(([\w.@]+)\))?")


def generate(chance, text, depth):
    def expand(match):
        symbol, argument = match.groups()
        if symbol == "INNER":
            return generate(chance, "QUERY" if chance.random() < depth / 2 else "TABLE", depth - 1)
        choice = chance.choice(GRAMMAR[symbol]).replace("", "")
        return generate(chance, re.sub(r"\b_\b", generate(chance, argument or "", 0), choice), depth)

    return SYMBOL.sub(expand, text)


def versions(seed):
    """A query, and the same with one or all of its marked places edited."""
    chance = random.Random(seed)
    text = generate(chance, "QUERY", 2).replace("a_or_b", "COALESCE(a.t, b.t)")
    mark = re.compile(r"\[([^|]*)\|(.*?)\]")
    places = [match.start() for match in mark.finditer(text)]
    edited = places if chance.random() < 0.3 else chance.sample(places, min(1, len(places)))
    return mark.sub(r"\1", text), mark.sub(lambda match: match[1 + (match.start() in edited)], text)


@pytest.fixture(scope="module")
def connection():
    return fill(5)


def check_difference(old, new, connection):
    before, after = stored(old), stored(new)
    changed = differing(run(old, connection)[1], run(new, connection)[1])
    found = difference(before, after, {name: name for name in "tkv"}, "t", "duckdb")
    anywhere = Times.union(found.columns.values())
    assert all(when in anywhere for when in changed), (old, new)
    return fingerprints(before) != fingerprints(after) and bool(~anywhere)


def check_reach(sql, connection, day):
    reach = reaches(stored(sql), "t", "duckdb").get("o", {}).get("ds")
    if reach:
        before = run(sql, connection)[1]
        connection.begin()
        connection.execute("DELETE FROM o WHERE ds = ?::DATE OR ds IS NULL", [day])
        changed = differing(before, run(sql, connection)[1])
        connection.rollback()
        assert all(when in reach(Times.between(moment(day), moment(day) + DAY)) for when in changed), sql
    return bool(reach)


def check_batches(sql, connection, day):
    harmless = "@" in sql and batch_dependence(stored(sql), "t", Unit.DAY, "duckdb") is None
    if harmless:
        results = [run(sql, connection, *batch)[1] for batch in ((day, day), ("2023-01-01", "2025-01-01"))]
        assert moment(day) not in differing(*results), sql
    return harmless


def test_claims_about_time_hold_on_generated_queries(connection):
    proven = Counter()
    for seed in range(QUERIES):
        old, new = versions(seed)
        day = DAYS[seed % len(DAYS)]
        proven["difference"] += check_difference(old, new, connection)
        proven["reach"] += check_reach(new, connection, day)
        proven["batches"] += check_batches(new, connection, day)
    print(dict(proven))
    assert min(proven.values()) >= QUERIES // 30
