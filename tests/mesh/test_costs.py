"""An apply chooses by cost: it merges ranges, copies in one statement, and samples before it compares."""

import pytest

from planner.analysis.backfill import work
from planner.mesh.apply import cutoff
from tests.side_by_side import is_comparison, target_of
from tests.warehouse import daily, statements

START = "start '2024-09-01'"
DAYS = 191
SOURCE = """
CREATE TABLE src.visits AS
SELECT n::INT AS id, DATE '2024-09-01' + (n // 2)::INT AS day, (n // 2)::INT AS nth FROM range(382) AS t(n)
"""
EXTERNAL = "- {name: src.visits, columns: {id: INT, day: DATE, nth: INT}}\n"
VISITS = "SELECT id, day FROM src.visits WHERE $BATCH"
COUNTS = "SELECT day, COUNT(id) AS n FROM w.visits WHERE $BATCH GROUP BY day"


@pytest.fixture
def site(warehouse):
    warehouse.change_sources(SOURCE)
    warehouse.write({"external_models/visits.yaml": EXTERNAL}, visits=daily(VISITS, START))
    return warehouse


def lose_a_row(site, where):
    """On the days that meet `where`, by an edit that only a comparison can narrow."""
    query = f"{VISITS} GROUP BY id, day, nth HAVING NOT (id % 2 = 0 AND {where})"
    site.write(visits=daily(query, START))


def writes(seen):
    """The batches and the copies of w.counts."""
    inserts = [sql for sql in seen if "w__counts__" in target_of(sql)]
    return sum("COUNT(" in sql for sql in inserts), sum("COUNT(" not in sql for sql in inserts)


def test_scattered_days_run_in_one_batch_and_the_rest_is_copied(site):
    site.build(counts=daily(COUNTS, START))
    lose_a_row(site, "nth % 3 = 0 AND nth < 100")
    with statements() as seen:
        site.apply()
    assert (site.ran["counts"], writes(seen)) == (100, (1, 1))
    site.assert_right()


@pytest.mark.parametrize(
    ("kind", "rows_per_batch"), [("batch_size 1", 100_000), ("", 3)], ids=["single", "large"]
)
def test_ranges_are_not_merged_where_that_costs_more_and_are_copied_at_once(
    site, monkeypatch, kind, rows_per_batch
):
    monkeypatch.setattr(work, "ROWS_PER_BATCH", rows_per_batch)
    site.build(counts=daily(COUNTS, START, kind=kind))
    lose_a_row(site, "nth % 3 = 0 AND nth < 60")
    with statements() as seen:
        site.apply()
    assert (site.ran["counts"], writes(seen)) == (20, (20, 1))
    site.assert_right()


@pytest.mark.parametrize(("purged", "status"), [(False, "applied"), (True, "stopped")])
def test_the_old_query_runs_once_for_many_emptied_days_and_still_finds_a_purge(site, purged, status):
    site.build()
    if purged:
        site.sql("DELETE FROM src.visits WHERE nth = 31")
    site.write(visits=daily(f"{VISITS} GROUP BY id, day, nth HAVING nth % 3 <> 0", START))
    with statements() as seen:
        assert site.apply().outcome.status == status
    assert sum("w__visits__" in target_of(sql) for sql in seen) <= 3


def test_a_merged_day_that_would_lose_history_stops_the_apply(site):
    site.change_sources("CREATE TABLE src.open_days AS SELECT DISTINCT day AS open_day FROM src.visits")
    site.build(
        {"external_models/days.yaml": "- {name: src.open_days, columns: {open_day: DATE}}\n"},
        counts=daily(COUNTS.replace("WHERE", "JOIN src.open_days ON open_day = day WHERE"), START),
    )
    before = site.tables()
    site.sql("DELETE FROM src.open_days WHERE open_day = '2024-09-02'")
    lose_a_row(site, "nth % 3 = 0 AND nth < 100")
    assert (site.apply().outcome.status, site.tables()) == ("stopped", before)


@pytest.mark.parametrize(("reads_a_source", "computed"), [(False, DAYS), (True, DAYS - 1)])
def test_a_tiny_copy_is_computed_if_the_parents_hold_its_inputs(site, reads_a_source, computed):
    joined = COUNTS.replace("COUNT(id)", "COUNT(v.id)").replace("w.visits", "w.visits AS v, src.shops")
    site.build(counts=daily(joined if reads_a_source else COUNTS, START))
    lose_a_row(site, "nth <> 50")
    site.apply()
    assert site.ran["counts"] == computed
    site.assert_right()


@pytest.mark.parametrize(
    ("where", "is_large", "comparisons", "computed"),
    [
        ("nth NOT BETWEEN 40 AND 49", True, 1, DAYS),
        ("nth NOT BETWEEN 40 AND 49", False, 1, DAYS - 10),
        ("nth >= 10", True, 2, DAYS - 10),
    ],
    ids=["every sampled day differs", "a small table", "the first days are equal"],
)
def test_a_large_table_is_not_compared_if_every_sampled_day_differs(
    site, monkeypatch, where, is_large, comparisons, computed
):
    if is_large:
        monkeypatch.setattr(cutoff, "ROWS_PER_BATCH", 100)
    site.build(counts=daily(COUNTS, START))
    lose_a_row(site, where)
    with statements() as seen:
        site.apply()
    assert (sum(map(is_comparison, seen)), site.ran["counts"]) == (comparisons, computed)
    site.assert_right()
