"""A bad release wrote the 7th to the 9th. In `[[bad|right]]`, the first is what it ran."""

import pytest

from planner.analysis.backfill.repair import WriteEvidence, harm_of, repairs
from planner.domain.release_span import Past
from planner.domain.times import MAX_TIME, NEVER
from tests.sketch import HISTORY, judged
from tests.versions import days

WRITTEN = days(7, 9)
DOUBLED = "SELECT id, day, [[units * 2|units]] AS units, memo FROM src.sales WHERE $BATCH"
SUMS = "daily SELECT day, SUM(units) AS units FROM w.a WHERE $BATCH GROUP BY day"


def repaired(models, **known):
    impacts = judged(models).impacts
    evidence = {}
    for impact in impacts:
        harm = harm_of(impact)
        facts = {"written": WRITTEN, "faulty": WRITTEN if harm else NEVER, "harm": harm}
        evidence[impact.model.key] = WriteEvidence(HISTORY, **facts | known.get(impact.model.name[2:], {}))
    found = repairs(impacts.after.models, impacts.after.models, evidence)
    return {impacts.after.models[key].name[2:]: repair for key, repair in found.items()}


def times(models, **known):
    return {name: repair.times for name, repair in repaired(models, **known).items()}


@pytest.mark.parametrize("kind", ["daily", "keyed"])
def test_only_what_was_written_since_is_repaired_and_only_where_the_wrong_column_is_read(kind):
    models = {
        "a": f"{kind} {DOUBLED}",
        "sums": SUMS,
        "memos": "daily SELECT day, memo FROM w.a WHERE $BATCH",
        "best": "full SELECT MAX(units) AS units FROM w.sums",
    }
    assert times(models) == {"a": WRITTEN, "sums": WRITTEN, "best": HISTORY}


@pytest.mark.parametrize(
    ("query", "why"),
    [
        ("SELECT [[id + 1|id]] AS id, day FROM src.sales WHERE $BATCH", "its key id changed"),
        ("SELECT id, day FROM src.sales WHERE $BATCH[[| AND units > 0]]", "never deletes"),
        (f"{DOUBLED} AND RANDOM() < 0.5", "restated in full"),
        (
            "SELECT id, day, [[2|1]] * units + (SELECT MAX(n) FROM w.a) AS n FROM src.sales",
            "restated in full",
        ),
    ],
)
def test_a_merge_that_a_replay_cannot_mend_is_restated_with_all_that_reads_it(query, why):
    found = repaired({"a": f"keyed {query}", "ids": "daily SELECT day, id FROM w.a WHERE $BATCH"})
    assert (found["a"].is_whole, found["a"].times, found["ids"].times) == (True, HISTORY, HISTORY)
    assert why in found["a"].reason


LATEST = "ROW_NUMBER() OVER (PARTITION BY id ORDER BY day DESC)"
NUMBERED = DOUBLED.replace("memo", f"memo, {LATEST} AS n")


@pytest.mark.parametrize(
    ("query", "is_replayed"),
    [
        (f"{DOUBLED} QUALIFY {LATEST} = 1", True),
        (
            f"{DOUBLED.replace('id,', 'id::TEXT AS id,')} QUALIFY {LATEST.replace('id', 'sales.id')} <= 1",
            True,
        ),
        (f"WITH s AS ({NUMBERED}) SELECT id, day, units FROM s WHERE n = 1 AND id > 0", True),
        (f"SELECT * FROM ({NUMBERED.replace('WHERE $BATCH', '')}) WHERE n = 1 AND $BATCH", True),
        (f"{DOUBLED.replace('SELECT', 'SELECT DISTINCT ON (id)')} ORDER BY id, day DESC", True),
        (f"SELECT id, SUM(units) AS units FROM ({DOUBLED}) GROUP BY id", True),
        (f"SELECT s.* FROM ({DOUBLED}) s LEFT JOIN (SELECT k FROM src.tags LIMIT 9) t ON k = id", True),
        (f"WITH s AS ({NUMBERED}) SELECT id, day, units FROM s WHERE n = 1 AND memo <> 'deleted'", False),
        (f"{DOUBLED} QUALIFY {LATEST} = 2", False),
        (f"{DOUBLED} QUALIFY {LATEST.replace('BY id', 'BY memo')} = 1", False),
        (f"{DOUBLED} QUALIFY RANK() OVER (ORDER BY day DESC) = 1", False),
        (f"{DOUBLED} ORDER BY id LIMIT 5", False),
        (f"SELECT id, SUM(units) AS units FROM ({DOUBLED}) GROUP BY id HAVING COUNT(*) = 1", False),
        (f"SELECT MAX(id) AS id, SUM(units) AS units FROM ({DOUBLED}) GROUP BY memo", False),
        (DOUBLED.replace("id,", "CONCAT(id, @end_ds) AS id,"), False),
    ],
)
def test_a_merge_is_replayed_only_if_one_long_batch_writes_the_keys_of_the_short_ones(query, is_replayed):
    assert times({"a": f"keyed {query}"}) == {"a": WRITTEN if is_replayed else HISTORY}


def test_a_merge_is_replayed_up_to_the_present_and_a_time_range_is_not():
    early = {"faulty": days(5, 6)}
    assert times({"a": f"keyed {DOUBLED}"}, a=early) == {"a": days(5, 9)}
    assert times({"a": f"daily {DOUBLED}"}, a=early) == {"a": days(5, 6)}


def test_right_code_that_read_wrong_rows_is_repaired_where_it_read_them():
    models = {
        "a": f"daily {DOUBLED}",
        "v": "view SELECT day, units FROM w.a",
        "next": "daily SELECT day + 1 AS day, units FROM w.v",
    }
    found = times(models, a={"faulty": days(7, 7)}, next={"faulty": NEVER})
    assert found == {"a": days(7, 7), "next": days(8, 8)}


def test_a_column_that_the_release_only_added_needs_no_repair():
    assert not times({"a": "keyed SELECT id, day[[, units|]] FROM src.sales WHERE $BATCH"})


def test_a_model_that_must_not_be_restated_is_reported_and_left():
    (repair,) = repaired({"a": f"keyed {DOUBLED}"}, a={"ban": "its restatement is disabled"}).values()
    assert (repair.is_banned, repair.times) == (True, WRITTEN)
    assert repair.reason.endswith("but its restatement is disabled.")


def test_the_good_code_is_suspected_only_once_it_has_come_back():
    def counts_from(writer, *later, **more):
        return Past({"m": "A"}, [{"m": each} for each in later], 1, 2, **more).counts_from("m", writer)

    assert (counts_from("A", "B"), counts_from("A", "B", "A"), counts_from("A", "A", "B")) == (
        MAX_TIME,
        MAX_TIME,
        2,
    )
    assert (counts_from("B", "B"), counts_from(None, "B"), counts_from(None, "B", is_unbroken=False)) == (
        1,
        2,
        1,
    )
