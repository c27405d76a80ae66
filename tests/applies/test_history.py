"""History that the sources no longer hold is never lost unasked, and where none is lost nothing is asked."""

import re

import pytest

import planner
from planner.planning.commands import apply_saved
from tests.applies.test_rollback import ledger, roll_back
from tests.warehouse import actions, daily, entries, full, keyed, model, statements, view

QUERY = "SELECT id, day, units FROM src.sales WHERE $BATCH"
SALES, WIDER = daily(QUERY), daily(QUERY.replace("units", "units, method"))
# The table lacks `sent`, so the filter cannot be applied to its stored rows.
FILTERED = daily(f"{QUERY} AND (units <> 2 OR sent IS NULL)")
PER_DAY = daily("SELECT day, SUM(units) AS units FROM w.sales WHERE $BATCH GROUP BY day")
PURGE = "DELETE FROM src.sales WHERE day < '2025-03-03'"
PURGED = [("2025-03-01", "2025-03-02")]
WHY = {"reason": "The source keeps eight days."}

SHOPS = "SELECT id, name FROM src.shops"
GATHERERS = {
    "unique key": keyed("id", SHOPS),
    "scd": model("SCD_TYPE_2_BY_COLUMN (unique_key id, columns name, forward_only false)", SHOPS),
    "partition": model("INCREMENTAL_BY_PARTITION (forward_only true)", SHOPS, "partitioned_by id"),
}
SNAPSHOT = daily("SELECT @end_date AS day, id, name FROM src.shops", kind="batch_size 1")


def early(warehouse, columns="COUNT(*)"):
    return warehouse.sql(f"SELECT {columns} FROM w.sales WHERE day < '2025-03-03'")[0]


def at_stake(report):
    return {loss.model.removeprefix("w."): (loss.kind, loss.intervals) for loss in report.losses}


@pytest.fixture(params=["", "virtual_environment_mode: dev_only\n"], ids=["views", "no views"])
def purged(warehouse, request):
    warehouse.configure(request.param)
    warehouse.build(sales=SALES, per_day=PER_DAY)
    warehouse.sql(PURGE)
    return warehouse


def test_emptied_days_stop_the_apply_until_the_old_rows_are_kept(purged):
    before = purged.tables()
    purged.write(sales=WIDER)
    report = purged.apply()
    assert (report.outcome.status, purged.tables()) == ("stopped", before)
    assert at_stake(report)["sales"] == ("emptied", PURGED)
    assert report.losses[0].rows == 10

    with pytest.raises(planner.PlannerError, match="--reason"):
        purged.apply(keep_history=["w.sales"])
    report = purged.apply(keep_history=["w.sales"], **WHY)
    assert [(each.model, each.settled) for each in report.outcome.history] == [("w.sales", "kept")]
    assert early(purged, "COUNT(units), COUNT(method)") == (10, 0)
    assert purged.tables()["per_day"] == before["per_day"]
    (decision,) = ledger(purged).releases[0].decisions
    assert (decision.kind, decision.reason) == ("keep_history", WHY["reason"])
    with purged.stock() as context:
        assert not context.plan_builder("prod", execution_time=purged.now).build().has_changes


def test_each_model_that_loses_rows_needs_its_own_decision_and_a_rollback_finds_them(purged):
    before = purged.tables()
    purged.write(sales=FILTERED)
    assert at_stake(purged.apply(accept_loss=["w.sales"], **WHY)) == {"per_day": ("emptied", PURGED)}
    assert purged.tables() == before
    report = purged.apply(accept_loss=["w.sales", "w.per_day"], **WHY)
    assert (report.outcome.status, early(purged)) == ("applied", (0,))

    report = roll_back(purged)
    assert (report.outcome.status, report.interval_count, purged.ran) == ("applied", 0, {})
    assert {entry.action for entry in report.models} == {"switch"}
    assert purged.tables() == before


def test_a_table_built_in_dev_is_checked_when_production_takes_it(warehouse):
    warehouse.build(sales=SALES)
    warehouse.sql(PURGE)
    warehouse.write(sales=WIDER)
    report = warehouse.apply("dev")
    assert (report.outcome.status, at_stake(report)) == ("applied", {"sales": ("emptied", PURGED)})
    assert (warehouse.apply().outcome.status, warehouse.ran) == ("stopped", {})

    file = warehouse.root / "plan.json"
    warehouse.plan(save=file, keep_history=["w.sales"], **WHY)
    assert apply_saved(file, paths=warehouse.root).outcome.status == "applied"
    assert early(warehouse) == (10,)


def test_a_model_that_is_declared_recomputable_is_not_asked_about(warehouse):
    warehouse.build({"planner.yaml": "recomputable: ['w.sal*']"}, sales=SALES)
    warehouse.sql(PURGE)
    warehouse.write(sales=WIDER)
    assert (warehouse.apply().outcome.status, early(warehouse)) == ("applied", (0,))


@pytest.mark.parametrize(
    "edit",
    [" AND day <> '2025-03-02'", " AND method = 'refund'", " AND FALSE"],
    ids=["a day", "nearly all", "all"],
)
def test_rows_that_the_edit_removes_are_no_loss(warehouse, edit):
    warehouse.build(sales=SALES, per_day=PER_DAY, latest=keyed("id", QUERY.replace("src.", "w.")))
    warehouse.write(sales=daily(QUERY + edit))
    report = warehouse.apply()
    assert (report.outcome.status, report.outcome.history) == ("applied", [])
    warehouse.assert_right()


@pytest.mark.parametrize("kind", ["unique key", "scd"])
def test_keys_that_a_table_gathered_are_kept_on_request(warehouse, kind):
    warehouse.build(shops=GATHERERS[kind])
    warehouse.sql("DELETE FROM src.shops WHERE id = 5; UPDATE src.shops SET name = 'Pier' WHERE id = 0")
    warehouse.run_until(12)
    before = sorted(warehouse.sql("SELECT id, name FROM w.shops"))
    warehouse.write(shops=GATHERERS[kind].replace("name FROM", "name, region FROM"))
    assert at_stake(warehouse.apply()) == {"shops": ("gathered", [])}
    assert warehouse.apply(keep_history=["w.shops"], **WHY).outcome.status == "applied"
    assert sorted(warehouse.sql("SELECT id, name FROM w.shops")) == before
    assert warehouse.sql("SELECT region FROM w.shops WHERE id IN (1, 5) ORDER BY id") == [("North",), (None,)]


def test_the_past_of_a_daily_snapshot_is_not_overwritten_with_today(warehouse):
    names = "SELECT name, COUNT(*) FROM w.shops WHERE id = 0 GROUP BY 1 ORDER BY 1"
    warehouse.build(shops=SNAPSHOT)
    warehouse.sql("UPDATE src.shops SET name = 'Pier' WHERE id = 0")
    warehouse.run_until(12)
    warehouse.write(shops=SNAPSHOT.replace("name FROM", "name, region FROM"))
    assert at_stake(warehouse.apply()) == {"shops": ("rewritten", [("2025-03-01", "2025-03-10")])}
    warehouse.apply(keep_history=["w.shops"], **WHY)
    assert warehouse.sql(names) == [("Pier", 1), ("Quay", 10)]


def test_a_rollback_that_would_empty_purged_days_asks_too(warehouse):
    sales = daily(QUERY, kind="forward_only true")
    warehouse.build(sales=sales)
    warehouse.write(sales=sales.replace("units", "units * 2 AS units"))
    warehouse.apply()
    warehouse.run_until(13)
    warehouse.sql("DELETE FROM src.sales WHERE day < '2025-03-12'")
    before = warehouse.tables()
    report = roll_back(warehouse)
    assert (at_stake(report), warehouse.tables()) == ({"sales": ("emptied", [("2025-03-11",) * 2])}, before)
    assert roll_back(warehouse, keep_history=["w.sales"], **WHY).outcome.status == "applied"
    assert warehouse.sql("SELECT COUNT(DISTINCT day) FROM w.sales") == [(11,)]


def test_with_no_view_layer_the_replaced_table_stays_until_the_janitor_expires_it(warehouse):
    kept = "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'sqlmesh__w'"
    warehouse.configure("virtual_environment_mode: dev_only\n")
    warehouse.build(sales=SALES)
    warehouse.write(sales=FILTERED)
    warehouse.apply()
    after = warehouse.tables()
    for ignore_ttl, count in ((False, 1), (True, 0)):
        with warehouse.stock() as context:
            context.run_janitor(ignore_ttl=ignore_ttl)
        assert (warehouse.sql(kept), warehouse.tables()) == ([(count,)], after)


@pytest.mark.parametrize(
    "reader",
    [
        "SELECT day, ANY_VALUE(id) AS id FROM w.sales WHERE $BATCH GROUP BY day",
        "SELECT day, id, NOW() AS loaded FROM w.sales WHERE $BATCH",
    ],
    ids=["ties", "the clock"],
)
def test_a_doubt_costs_no_history(warehouse, reader):
    source = view("SELECT id, day, units FROM src.sales")
    warehouse.build(sales=source, reader=daily(reader))
    warehouse.sql(PURGE)
    warehouse.write(sales=source.replace("units", "units, method"))
    assert warehouse.apply().outcome.status == "applied"
    assert warehouse.sql("SELECT COUNT(DISTINCT day) FROM w.reader") == [(9,)]


@pytest.mark.parametrize(
    "text",
    [
        daily("SELECT id, day, units AS {} FROM src.sales WHERE $BATCH", kind="forward_only true"),
        model(
            "SCD_TYPE_2_BY_COLUMN (unique_key id, columns day)", "SELECT id, day, units AS {} FROM src.sales"
        ),
    ],
    ids=["forward-only", "scd"],
)
def test_a_column_that_is_renamed_in_place_keeps_its_values(warehouse, text):
    warehouse.build(sales=text.format("units"))
    before = warehouse.sql("SELECT id, units FROM w.sales ORDER BY id")
    warehouse.sql(PURGE)
    warehouse.write(sales=text.format("quantity"))
    assert warehouse.apply().outcome.status == "applied"
    assert warehouse.sql("SELECT id, quantity FROM w.sales ORDER BY id") == before


def test_a_child_that_the_edit_does_not_reach_follows_its_parents_late_rows(warehouse):
    total = full("SELECT SUM(units) AS units FROM w.per_day")
    warehouse.build(sales=SALES, per_day=PER_DAY, total=total)
    warehouse.change_sources("INSERT INTO src.sales (id, day, units) VALUES (900, '2025-03-04', 50)")
    warehouse.write(sales=WIDER)
    report = warehouse.apply()
    assert (actions(report)["per_day"], entries(report)["per_day"].may_follow) == ("reuse", True)
    assert warehouse.ran == {"sales": 10, "per_day": 1, "total": 1}
    warehouse.assert_right()


def test_a_full_table_whose_parents_have_run_since_is_not_derived_from(warehouse):
    total = full("SELECT SUM(units) AS units FROM w.sales", "cron '@monthly'", "start '2025-02-01'")
    warehouse.build(sales=daily(QUERY, "start '2025-02-01'"), total=total)
    warehouse.run_until(13)
    warehouse.write(total=total.replace("AS units", "AS units, SUM(units) * 2 AS twice"))
    assert actions(warehouse.apply())["total"] == "rebuild"
    warehouse.assert_right()


def test_a_column_that_a_forward_only_change_left_unfilled_is_not_derived_from(warehouse):
    warehouse.build(sales=SALES)
    warehouse.write(sales=WIDER)
    warehouse.apply(forward_only=True)
    warehouse.run_until(12)
    warehouse.write(sales=WIDER.replace("method", "method, UPPER(method) AS loud"))
    warehouse.apply()
    warehouse.assert_right()


def test_a_late_row_does_not_hide_that_a_gathered_key_is_gone(warehouse):
    sales = "SELECT id, day FROM src.sales WHERE $BATCH"
    warehouse.build(sales=daily(sales), seen=keyed("id", "SELECT id FROM w.sales WHERE $BATCH"))
    warehouse.change_sources("UPDATE src.sales SET id = 500 WHERE id = 12")
    warehouse.write(sales=daily(sales.replace("day FROM", "day, units FROM")))
    assert [(loss.model, loss.rows) for loss in warehouse.apply().outcome.history] == [("w.seen", 1)]
    assert warehouse.sql("SELECT id FROM w.seen WHERE id IN (12, 500) ORDER BY id") == [(12,), (500,)]


def test_keys_stay_kept_where_a_reader_of_them_comes_out_equal(warehouse):
    warehouse.build(
        {"planner.yaml": "actions: {share: true}"},
        sales=SALES,
        seen=keyed("id", "SELECT id FROM w.sales WHERE $BATCH"),
        counted=full("SELECT COUNT(*)::INT AS n FROM w.seen"),
    )
    before = warehouse.tables()
    warehouse.change_sources("DELETE FROM src.sales WHERE day = '2025-03-01'")
    warehouse.write(
        sales=daily(QUERY.replace("id,", "id + (SELECT 0) AS id,").replace("units", "units, method"))
    )
    warehouse.apply(accept_loss=["w.sales"], keep_history=["w.seen"], reason="The keys matter.")
    assert [warehouse.tables()[name] for name in ("seen", "counted")] == [before["seen"], before["counted"]]


def test_a_day_that_was_gone_when_dev_was_built_is_filled_again_whatever_the_batches(warehouse):
    query = "SELECT id, day, COUNT(*) OVER () AS in_batch, @end_ds AS until FROM src.sales WHERE $BATCH"
    warehouse.build(sales=daily(query))
    warehouse.sql("CREATE TABLE src.away AS FROM src.sales WHERE day = '2025-03-01'")
    warehouse.sql("DELETE FROM src.sales WHERE day = '2025-03-01'")
    warehouse.write(sales=daily(query.replace("id,", "id, units,")))
    warehouse.apply("dev")
    warehouse.sql("INSERT INTO src.sales FROM src.away")
    assert warehouse.apply().outcome.status == "applied"
    warehouse.assert_right()


@pytest.mark.parametrize("has_moved", [False, True])
def test_the_old_code_of_a_parent_computes_only_the_columns_that_decide_about_a_key(warehouse, has_moved):
    sales = "SELECT id, day, shop_id, units, price, method FROM src.sales WHERE $BATCH"
    warehouse.build(
        sales=daily(sales),
        paid=view("SELECT * FROM w.sales WHERE method IS NOT NULL"),
        open=full(SHOPS),
        seen=keyed("id", "SELECT s.id, s.units FROM w.paid s JOIN w.open o ON o.id = shop_id WHERE $BATCH"),
    )
    if has_moved:
        warehouse.change_sources("UPDATE src.sales SET method = NULL WHERE id = 13")
    warehouse.write(
        sales=daily(f"{sales} AND sent <> '2025-03-04'"),
        open=full("SELECT id, name, region FROM src.shops"),
    )
    with statements() as sent:
        report = warehouse.apply()
    assert report.outcome.status == ("stopped" if has_moved else "applied")
    assert [(loss.model, loss.rows) for loss in report.losses] == [("w.seen", 1)] * has_moved
    written = {columns for sql in sent for columns in re.findall(r"INSERT INTO \S+ \((.*?)\)", sql)}
    assert '"id", "day", "shop_id", "units", "method"' in written
