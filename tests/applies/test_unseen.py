"""Changes that SQLMesh's fingerprint does not see: `before_all`, and the exact values of a seed."""

import json
import shutil

import pytest

from planner import PlannerError
from tests.applies.test_rollback import roll_back
from tests.planning.test_against import DUCKDB, against, models
from tests.repository import Repo
from tests.warehouse import actions, daily, entries, full, view

MODELS = {
    "taxed": view("SELECT id, day, gross(units) AS amount FROM src.sales", "stamp 'first'"),
    "days": daily("SELECT day, SUM(amount)::INT AS amount FROM w.taxed WHERE $BATCH GROUP BY day"),
    "total": full("SELECT SUM(amount)::INT AS amount FROM w.days"),
    "other": full("SELECT id, 1 AS rate FROM src.shops"),
}
SEED = "MODEL (name w.$NAME, kind SEED (path '../seeds/rates.csv'));"


def before_all(warehouse, *statements):
    warehouse.configure(f"before_all: {json.dumps(statements)}\n")


def set_rate(warehouse, rate):
    before_all(
        warehouse,
        f"CREATE OR REPLACE MACRO rate() AS {rate}",
        "CREATE OR REPLACE MACRO gross(net) AS net * rate()",
    )


def assert_settled(warehouse):
    warehouse.assert_right()
    assert not warehouse.plan().has_changes


@pytest.fixture
def shop(warehouse):
    set_rate(warehouse, 2)
    warehouse.build(**MODELS)
    return warehouse


def test_a_redefined_function_reaches_the_models_that_use_it_and_no_others(shop):
    assert not shop.plan().has_changes
    set_rate(shop, 3)
    assert actions(shop.apply("dev")) == dict.fromkeys(["taxed", "days", "total"], "rebuild")
    assert not shop.plan("dev").has_changes
    report = shop.apply()
    assert "function rate in before_all" in entries(report)["taxed"].findings[0].message
    assert not shop.ran
    shop.run_until(12)
    assert_settled(shop)

    set_rate(shop, 2)
    shop.apply()
    assert shop.ran["days"] == 1
    assert_settled(shop)


def test_each_further_value_gets_tables_of_its_own(shop):
    for rate in (3, 4, 5):
        set_rate(shop, rate)
        shop.apply()
    shop.run_until(12)
    assert shop.tables() == shop.from_scratch()
    assert not shop.plan().has_changes

    shop.write(taxed=MODELS["taxed"].replace("stamp", "owner 'finance', stamp"))
    assert actions(shop.apply())["days"] == "reuse"
    assert_settled(shop)


def test_with_no_view_layer_sqlmesh_agrees_after_every_value(warehouse):
    warehouse.write(total=full("SELECT gross(1)::INT AS n"), rates=SEED)
    for rate in (2, 3, 4):
        set_rate(warehouse, rate)
        warehouse.configure(warehouse.extra_config + "virtual_environment_mode: dev_only\n")
        warehouse.write({"seeds/rates.csv": f"rate\n0.10000000000{rate}\n"})
        warehouse.apply()
    assert_settled(warehouse)


def test_a_forward_only_model_keeps_its_rows_and_is_planned_once(warehouse):
    set_rate(warehouse, 2)
    query = "SELECT day, gross(units)::INT AS amount FROM src.sales WHERE $BATCH"
    warehouse.build(days=daily(query, kind="forward_only true"), total=MODELS["total"])
    rows = warehouse.tables()
    for rate in (3, 4):
        set_rate(warehouse, rate)
        assert actions(warehouse.apply())["days"] == "forward_only"
        assert not warehouse.plan().has_changes
    assert warehouse.tables() == rows


def test_a_rollback_does_not_copy_what_the_other_function_computed(shop):
    shop.write(other=full("SELECT id FROM src.shops"))
    shop.apply()
    set_rate(shop, 3)
    shop.apply()
    shop.run_until(13)
    roll_back(shop)
    set_rate(shop, 2)
    assert_settled(shop)


def test_a_selection_brings_along_the_users_of_a_new_function(shop):
    set_rate(shop, 3)
    shop.write(other=full("SELECT id FROM src.shops"))
    shop.write(total=full("SELECT 0 AS amount"))
    assert set(actions(shop.apply(select_models=["w.other"]))) == set(MODELS)
    shop.write(total=MODELS["total"])
    assert_settled(shop)


def test_production_keeps_its_definitions_until_it_takes_a_plan(warehouse):
    def define(rate):
        before_all(
            warehouse,
            f"CREATE OR REPLACE TABLE src.rates (n INT); INSERT INTO src.rates VALUES ({rate})",
            "CREATE OR REPLACE MACRO gross(net) AS net * (SELECT n FROM src.rates)",
            f"CREATE TABLE IF NOT EXISTS src.log (n INT); INSERT INTO src.log VALUES ({rate})",
        )

    define(2)
    warehouse.write(taxed=MODELS["taxed"], days=MODELS["days"])
    warehouse.apply()
    before = warehouse.tables()
    define(3)
    assert "production's definition was put back" in warehouse.apply("dev").outcome.warnings[0]
    assert warehouse.tables() == before

    warehouse.write(broken=full("SELECT error('no')::INT AS n"))
    with pytest.raises(PlannerError, match="Nothing was promoted"):
        warehouse.apply()
    assert warehouse.tables() == before
    assert warehouse.sql("SELECT n FROM src.log") == [(2,), (3,), (3,)]


def test_a_function_that_before_all_takes_over_reaches_its_users_through_the_warehouse(warehouse):
    warehouse.change_sources(
        "CREATE MACRO rate() AS 2; CREATE MACRO gross(n) AS n * rate();"
        "CREATE VIEW src.taxed AS SELECT gross(id) AS n FROM src.shops"
    )
    warehouse.write(
        edited=full("SELECT (id * rate())::INT AS n FROM src.shops"),
        reader=full("SELECT n::INT AS n FROM src.taxed"),
        other=MODELS["other"],
    )
    warehouse.apply()
    before_all(warehouse, "CREATE OR REPLACE MACRO rate() AS 3")
    warehouse.write(edited=full("SELECT (s.id * rate())::INT AS n FROM src.shops AS s"))
    assert actions(warehouse.plan()) == {"edited": "rebuild", "reader": "rebuild"}


def test_a_statement_that_is_not_understood_reaches_every_query(warehouse):
    before_all(warehouse, "SELECT setseed(0.1)", "SELECT 1")
    warehouse.build(other=MODELS["other"])
    before_all(warehouse, "/* the same */ SELECT setseed(0.1)", "SELECT 2", "CHECKPOINT")
    assert actions(warehouse.plan()) == {}
    before_all(warehouse, "SELECT setseed(0.2)")
    assert actions(warehouse.plan()) == {"other": "rebuild"}


def test_a_natural_join_sees_a_column_that_the_source_does_not_declare(warehouse):
    warehouse.change_sources("ALTER TABLE src.shops ADD COLUMN units INT DEFAULT 1")
    query = "SELECT s.id, h.name FROM src.sales AS s {} src.shops AS h {}"
    warehouse.build(named=full(query.format("JOIN", "USING (id)")))
    warehouse.write(named=full(query.format("NATURAL JOIN", "")))
    assert actions(warehouse.plan()) == {"named": "rebuild"}


@pytest.mark.parametrize(
    ("statement", "query"),
    [
        ("CREATE OR REPLACE TABLE src.rates AS SELECT {} AS n", "SELECT n FROM src.rates"),
        ("CREATE OR REPLACE TEMP VIEW rates AS SELECT {} AS n", "SELECT n FROM rates"),
        ("CREATE OR REPLACE MACRO rates() AS TABLE SELECT {} AS n", "SELECT n FROM rates()"),
        ("CREATE OR REPLACE TABLE src.rates AS SELECT {} AS n", "SELECT n FROM query_table('src.rates')"),
        ("SET VARIABLE rate = {}", "SELECT getvariable('rate') AS n"),
    ],
)
def test_other_things_that_before_all_defines_reach_their_users(warehouse, statement, query):
    before_all(warehouse, statement.format(1), "SET threads = 1")
    warehouse.build(user=full(query), other=full("SELECT 1 AS rates"))
    before_all(warehouse, statement.format("  1 /* the same */"), "SET threads = 2")
    assert actions(warehouse.plan()) == {}
    before_all(warehouse, statement.format(2))
    assert actions(warehouse.plan()) == {"user": "rebuild"}


def test_a_setting_that_is_dropped_reaches_every_query(warehouse):
    before_all(warehouse, "SET integer_division = true")
    warehouse.build(half=full("SELECT 1 AS one"))
    warehouse.configure()
    assert actions(warehouse.plan()) == {"half": "rebuild"}


@pytest.mark.parametrize(("old", "new"), [("0.100000000001", "0.100000000002"), ("inf", "")])
def test_any_edit_of_a_seed_reaches_the_readers_of_that_column(warehouse, old, new):
    warehouse.write(
        {"seeds/rates.csv": f"id,rate\n1,{old}\n2,0.5\n"},
        rates=SEED,
        ids=full("SELECT id FROM w.rates"),
        doubled=full("SELECT id, rate * 2 AS rate FROM w.rates"),
    )
    warehouse.apply()
    shutil.rmtree(warehouse.root / ".cache")
    warehouse.write({"seeds/rates.csv": f"id,rate\n1,{new}\n2,0.5\n"})
    assert actions(warehouse.apply()) == {"rates": "rebuild", "ids": "reuse", "doubled": "rebuild"}
    assert_settled(warehouse)


def test_a_plan_against_a_commit_sees_both(tmp_path):
    config = DUCKDB + "variables: {rate: 2}\nbefore_all: ['CREATE OR REPLACE MACRO gross(n) AS n * @rate']\n"
    files = {"seeds/rates.csv": "rate\n0.100000000001\n", **models({"rates": SEED, **MODELS})}
    repo = Repo(tmp_path / "shop", {"config.yaml": config, **files})
    assert actions(against(repo.root)) == {}
    repo.write({"config.yaml": config.replace("rate: 2", "rate: 3"), "seeds/rates.csv": "rate\n0.1\n"})
    assert actions(against(repo.root)) == dict.fromkeys(["rates", "taxed", "days", "total"], "rebuild")
