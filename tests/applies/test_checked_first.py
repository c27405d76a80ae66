"""Copies, forward-only changes and what the catalog says are all checked before production changes."""

from unittest import mock

import pytest
from sqlmesh.core.state_sync.db.environment import EnvironmentState

import planner
from planner.mesh.apply.copying import Copier
from tests.contract_files import odcs, registered
from tests.warehouse import EXTERNAL, actions, daily, full, model, view

QUERY = "SELECT id, day, units FROM src.sales WHERE $BATCH"
SALES = daily(QUERY)
FORWARD = daily(QUERY, "grain id", "audits (not_null(columns := (units)))", kind="forward_only true")


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m-%d-%Y"])
def test_a_copy_along_a_time_format_that_does_not_sort_has_every_row(warehouse, form):
    def sales(columns):
        query = f"SELECT {columns}, STRFTIME(day, '{form}') AS ds FROM src.sales WHERE $BATCH"
        return model(
            f"INCREMENTAL_BY_TIME_RANGE (time_column (ds, '{form}'), batch_size 1)",
            query,
            "start '2025-02-20'",
        )

    warehouse.build(sales=sales("id, units"))
    warehouse.write(sales=sales("id, units, units * 2 AS twice"))
    warehouse.apply()
    assert not warehouse.ran
    warehouse.assert_right()


@pytest.mark.parametrize("fault", ["rejected", "short"])
def test_a_copy_that_fails_or_lacks_rows_is_computed_instead(warehouse, fault):
    carry = Copier.copy

    def faulty(carrier, snapshot, *arguments):
        carry(carrier, snapshot, *arguments)
        statement = "DELETE FROM {} WHERE id = 7" if fault == "short" else "SELECT no_column FROM {}"
        carrier._evaluator.adapter.execute(statement.format(snapshot.table_name()))

    warehouse.build(sales=SALES)
    warehouse.write(sales=SALES.replace("units", "units, units * 2 AS twice"))
    with mock.patch.object(Copier, "copy", faulty):
        (warning,) = warehouse.apply().outcome.warnings
    assert warning.startswith("w.sales was computed, since it could not be copied")
    assert warehouse.ran == {"sales": 10}
    warehouse.assert_right()


@pytest.mark.parametrize(
    "edit",
    [
        ("id, day, units", "id, day, NULLIF(units, 5) AS units"),
        ("not_null(columns := (units))", "forall(criteria := (units < 7))"),
    ],
    ids=["the query", "the audit"],
)
def test_a_forward_only_change_that_fails_its_audit_does_not_reach_production(warehouse, edit):
    warehouse.build(sales=FORWARD)
    before = warehouse.tables()
    warehouse.write(sales=FORWARD.replace(*edit))
    with pytest.raises(planner.RefusedError, match=r"(?s)fails its audit.*Nothing was promoted"):
        warehouse.apply()
    warehouse.write(sales=FORWARD)
    assert (warehouse.tables(), warehouse.plan().has_changes) == (before, False)


def test_a_gate_judges_the_preview_of_a_forward_only_change(warehouse):
    warehouse.build({"planner.yaml": "gates: {models: {w.sales: {totals: {units: 1%}}}}"}, sales=FORWARD)
    before = warehouse.tables()
    warehouse.write(sales=FORWARD.replace("day, units", "day, units * 100 AS units"))
    report = warehouse.apply()
    assert (report.outcome.status, report.comparison.passed, warehouse.tables()) == ("stopped", False, before)


@pytest.mark.parametrize("kind", ["forward_only true", "auto_restatement_cron '@weekly'"])
def test_a_child_that_only_gets_a_preview_does_not_narrow_its_parents_dev_build(warehouse, kind):
    warehouse.build(sales=SALES, child=daily(QUERY.replace("src.", "w."), kind=kind))
    warehouse.write(sales=SALES.replace("day, units", "day, units + LENGTH(method) AS units"))
    warehouse.apply("dev")
    assert warehouse.tables("w__dev")["sales"] == warehouse.from_scratch()["sales"]


def test_a_source_whose_declared_type_is_wrong_proves_no_equivalence(warehouse):
    prices = full("SELECT id, price FROM src.sales")
    warehouse.build(
        {"external_models.yaml": EXTERNAL.replace('"DECIMAL(9, 2)"', "INT")},
        prices=prices.replace("price FROM", "price > 3 AS dear FROM"),
    )
    warehouse.write(prices=prices.replace("price FROM", "CAST(price AS INT) > 3 AS dear FROM"))
    assert actions(warehouse.apply())["prices"] == "rebuild"
    warehouse.assert_right()


def test_a_table_that_someone_altered_is_not_reused(warehouse):
    warehouse.build(sales=SALES)
    with warehouse.stock() as context:
        context.engine_adapter.execute(
            f"ALTER TABLE {context.get_snapshot('w.sales').table_name()} ADD x INT"
        )
    warehouse.write(sales=SALES.replace("src.sales", "src.sales AS s"))
    assert actions(warehouse.apply()) == {"sales": "rebuild"}
    warehouse.assert_right()


def test_select_model_builds_all_that_it_promotes(warehouse):
    child = daily("SELECT day, SUM(units) AS units FROM w.sales WHERE $BATCH GROUP BY day")
    warehouse.build(sales=SALES, child=child, other=full("SELECT 1 AS one"))
    warehouse.write(sales=daily(f"{QUERY} AND units > 1"), other=full("SELECT 2 AS one"))
    assert warehouse.apply(select_models=["w.sales"]).outcome.status == "applied"
    warehouse.write(other=full("SELECT 1 AS one"))
    warehouse.assert_right()


def test_ctrl_c_while_the_record_is_written_leaves_production_its_record(warehouse):
    update = EnvironmentState.update_environment

    def interrupted(state, environment):
        with mock.patch.object(type(state.engine_adapter), "insert_append", side_effect=KeyboardInterrupt):
            update(state, environment)

    warehouse.build(sales=SALES)
    warehouse.write(sales=daily(f"{QUERY} AND units > 1"))
    with (
        mock.patch.object(EnvironmentState, "update_environment", interrupted),
        pytest.raises(KeyboardInterrupt),
    ):
        warehouse.apply()
    assert warehouse.sql("SELECT name FROM sqlmesh._environments") == [("prod",)]
    warehouse.apply()
    warehouse.assert_right()


def test_select_model_records_the_contracts_of_what_it_released_and_of_nothing_else(warehouse):
    def contracts(version, *more):
        return registered(
            **{name: odcs("name: id", *more, model=f"w.{name}", version=version) for name in ("a", "b")}
        )

    narrow, wide = full("SELECT id FROM src.sales"), full("SELECT id, units FROM src.sales")
    warehouse.write(contracts("1.0"), a=narrow, b=narrow)
    warehouse.apply()
    warehouse.write(contracts("1.1", "name: units"), a=wide, b=wide)
    assert warehouse.apply(select_models=["w.a"]).outcome.status == "applied"
    assert [revision.name for revision in warehouse.plan().contracts.changed] == ["b"]


@pytest.mark.parametrize("config", ["", "virtual_environment_mode: dev_only\n"], ids=["views", "no views"])
def test_views_and_standalone_audits_below_a_change_in_place_go_along(warehouse, config):
    audit = "AUDIT (name no_gaps, standalone true);\nSELECT * FROM w.starred WHERE id IS NULL"
    warehouse.configure(config)
    warehouse.build({"audits/no_gaps.sql": audit}, sales=SALES, starred=view("SELECT * FROM w.sales"))
    warehouse.write(sales=SALES.replace("day, units", "day, units AS quantity"))
    assert warehouse.apply(forward_only=True).outcome.status == "applied"
    warehouse.write(sales=SALES.replace("day, units", "day, units AS quantity, method"))
    assert warehouse.apply().outcome.status == "applied"
    warehouse.run_until(12)
    warehouse.assert_right()


def test_a_preview_goes_back_until_its_audits_have_rows_to_judge(warehouse):
    warehouse.day = 8
    warehouse.build(sales=FORWARD)
    warehouse.write(sales=FORWARD.replace("day, units", "day, NULLIF(units, units) AS units"))
    with pytest.raises(planner.RefusedError, match="fails its audit"):
        warehouse.apply()
