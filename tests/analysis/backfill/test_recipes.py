import pytest

from planner.domain.times import NEVER, Unit, to_datetime
from tests.sketch import HISTORY, judged

ALL = "123456789"
SALES = "FROM src.sales WHERE $BATCH"
DAILY_TOTAL = "daily SELECT day, SUM(units) AS units FROM w.a WHERE $BATCH GROUP BY 1"
THIRD_DROPPED = f"daily SELECT day, units {SALES} [[|AND day <> '2025-03-03']]"

# The actions of a model and its reader, each with the days that it may have to compute.
CASES = {
    "a rewrite": ("reuse reuse", f"daily SELECT day, units {SALES} AND [[id > 1|1 < id]]", DAILY_TOTAL),
    "a dropped column": ("derive reuse", f"daily SELECT day, units [[, memo|]] {SALES}", DAILY_TOTAL),
    "a column that is not stored": (f"rebuild:{ALL} reuse", f"daily SELECT day, units [[|, memo]] {SALES}", DAILY_TOTAL),
    "a formula that a star passes on": ("derive derive", f"daily SELECT day, units [[|, units * 2 AS x]] {SALES}", "daily SELECT * FROM w.a WHERE $BATCH"),
    "a formula over a rounded value": (f"rebuild:{ALL} reuse", "daily SELECT day, s.price::INT AS units [[|, s.price * 2 AS x]] FROM src.sales s WHERE $BATCH", DAILY_TOTAL),
    "a formula over the keys of a DISTINCT": ("derive reuse", f"daily SELECT DISTINCT day, units [[|, units > 2 AS x]] {SALES}", DAILY_TOTAL),
    "a formula in a keyed table": (f"derive rebuild:{ALL}", f"keyed SELECT id, day, units [[|* 2]] AS units {SALES}", DAILY_TOTAL),
    "a filter on one day": ("patch:3 patch:3", THIRD_DROPPED, DAILY_TOTAL),
    "a filter on one day, with an undeclared source": ("patch:3 patch:3", "daily SELECT s.day, o.units FROM src.sales s, src.other o WHERE s.$BATCH [[|AND s.day <> '2025-03-03']]", DAILY_TOTAL),
    "a reader that looks back": ("patch:3 patch:34", THIRD_DROPPED, "stepwise SELECT @end_date AS day, SUM(units) AS n FROM w.a WHERE day BETWEEN @start_date - 1 AND @end_date"),
    "a running total": ("patch:3 patch:3456789", THIRD_DROPPED, "daily SELECT * FROM (SELECT day, SUM(units) OVER (ORDER BY day) AS n FROM w.a) WHERE $BATCH"),
    "a reader whose batches matter": (f"patch:3 rebuild:{ALL}", THIRD_DROPPED, "daily SELECT day, COUNT(*) OVER () AS n FROM w.a WHERE $BATCH"),
    "a keyed reader": (f"patch:3 rebuild:{ALL}", THIRD_DROPPED, "keyed SELECT units AS id FROM w.a WHERE $BATCH"),
    "a random column": (f"rebuild:{ALL} rebuild:{ALL}", f"daily SELECT day, RANDOM() AS units [[|, memo]] {SALES}", DAILY_TOTAL),
}  # fmt: skip


def days(times):
    return "".join(str(to_datetime(start).day) for start, _ in (times & HISTORY).intervals(Unit.DAY))


def actions(backfill):
    return " ".join(f"{r.action}:{days(r.stale)}".rstrip(":") for r in backfill.recipes.values())


@pytest.mark.parametrize("case", CASES)
def test_each_model_gets_the_cheapest_action_that_is_right(case):
    expected, parent, child = CASES[case]
    assert actions(judged({"a": parent, "b": child})) == expected


def test_a_renamed_model_is_filled_from_its_old_table():
    query = f"daily SELECT day, units {SALES}"
    models = {"a": f"[[{query}|]]", "z": f"[[|{query}]]", "b": DAILY_TOTAL.replace("w.a", "w.[[a|z]]")}
    assert actions(judged(models)) == f"derive reuse drop:{ALL}"


def test_a_reader_runs_only_where_the_columns_that_it_reads_came_out_differently():
    backfill = judged({"a": f"daily SELECT day, units, memo {SALES} [[|AND id > 1]]", "b": DAILY_TOTAL})
    (question,) = backfill.questions('"w"."b"')
    assert (question.columns, question.axis) == ({"day", "units"}, "day")
    assert backfill.narrowed('"w"."b"', lambda _: NEVER) == NEVER
    assert backfill.narrowed('"w"."b"', lambda _: HISTORY) == HISTORY


@pytest.mark.parametrize(
    ("reader", "compared"),
    [
        ("SELECT SUM(size) AS n FROM w.a WHERE kind = 'x'", [{"size", "kind"}]),
        ("SELECT COUNT(*) AS n FROM (SELECT DISTINCT * FROM w.a)", []),
        ("SELECT MAX(x) AS n FROM w.a AS t(x)", []),
        ("SELECT MAX(#1) AS n FROM w.a", []),
    ],
)
def test_a_table_of_unknown_columns_is_compared_only_for_readers_that_name_theirs(reader, compared):
    backfill = judged({"a": "full SELECT * FROM src.other [[|WHERE size > 0]]", "b": f"full {reader}"})
    assert [question.columns for question in backfill.questions('"w"."b"')] == compared


def test_casts_that_are_lifted_to_no_effect_leave_cutoff_open():
    parent = "full SELECT s.id, s.units FROM src.sales s [[|SEMI JOIN src.other o ON o.id = s.id]]"
    assert judged({"a": parent, "b": "full SELECT MAX(units) AS n FROM w.a"}).may_shrink('"w"."b"')
