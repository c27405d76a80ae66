"""Other people's views and grants survive an apply on Postgres, or the apply is refused before it promotes."""

import json
from uuid import uuid4

import pytest

from planner import RefusedError
from planner.documents.releases import Approval
from planner.domain.request import Location
from planner.engines.postgres_catalog import DEPENDENTS
from planner.rollback.command import rollback
from tests.real_engines.postgres import CONFIG
from tests.warehouse import daily, full, model, view

NO_VIEW_LAYER = "virtual_environment_mode: dev_only\n"
BOTH_MODES = pytest.mark.parametrize("mode", ["", NO_VIEW_LAYER], ids=["virtual layer", "none"])
SALES = "SELECT id, day, method, units, price FROM src.sales WHERE $BATCH"
MODELS = {"sales": daily(SALES), "priced": view("SELECT id, method, units, price FROM w.sales")}
REPORTS = """
CREATE SCHEMA bi AUTHORIZATION {analyst};
GRANT USAGE ON SCHEMA {w}, bi TO {analyst}, {reader};
GRANT SELECT ON {w}.sales, {w}.priced TO {analyst} WITH GRANT OPTION;
GRANT SELECT (id) ON {w}.priced TO {reader};
SET ROLE {analyst};
CREATE VIEW bi."Big 100%" WITH (security_barrier) AS SELECT id, units FROM {w}.priced WHERE units > 3;
CREATE MATERIALIZED VIEW bi.stored AS SELECT s.id, b.units FROM {w}.sales AS s JOIN bi."Big 100%" AS b USING (id);
CREATE UNIQUE INDEX by_id ON bi.stored (id);
CREATE VIEW bi.top AS SELECT MAX(units) AS units FROM bi.stored;
CREATE MATERIALIZED VIEW bi.unfilled AS SELECT id FROM {w}.sales WITH NO DATA;
COMMENT ON VIEW bi."Big 100%" IS 'It''s big';
COMMENT ON COLUMN bi.stored.units IS 'Sold';
GRANT SELECT ON bi.top, bi.stored TO {reader};
RESET ROLE;
ALTER DEFAULT PRIVILEGES IN SCHEMA bi GRANT SELECT ON TABLES TO PUBLIC;
"""
FITTINGS = """
SELECT oid::regclass::text, relkind, relowner::regrole::text, reloptions, relispopulated, obj_description(oid),
  ARRAY(SELECT a::text FROM aclexplode(relacl) AS a WHERE grantee <> relowner ORDER BY 1),
  ARRAY(
    SELECT concat(attname, attacl, col_description(oid, attnum)) FROM pg_attribute
    WHERE attrelid = oid AND concat(attacl, col_description(oid, attnum)) <> ''
  )
FROM pg_class WHERE relnamespace::regnamespace::text IN ('bi', 'w', 'w__dev') ORDER BY 1
"""


def add_reports(postgres, w="w"):
    roles = {name: f"{name}_{uuid4().hex[:8]}" for name in ("analyst", "reader")}
    postgres.sql("".join(f"CREATE ROLE {role};" for role in roles.values()) + REPORTS.format(w=w, **roles))
    return roles


def assert_reports_work(postgres, before, w="w"):
    assert postgres.sql(FITTINGS) == before
    assert postgres.sql("SELECT * FROM bi.top") == [(7,)]
    big = postgres.sql(f"SELECT id, units FROM {w}.priced WHERE units > 3 ORDER BY id")
    assert big and postgres.sql('SELECT * FROM bi."Big 100%" ORDER BY id') == big


def without_method(**changes):
    return {name: text.replace("method, ", "") for name, text in MODELS.items()} | changes


@BOTH_MODES
def test_views_and_grants_survive_applies_and_a_rollback(postgres, mode):
    postgres.configure(mode)
    postgres.write(**MODELS)
    postgres.apply()
    add_reports(postgres)
    before = postgres.sql(FITTINGS)
    for models in (
        {"sales": daily(SALES.replace("price FROM", "price * 2 AS price FROM"))},
        without_method(),
        without_method(sales=daily(SALES.replace("method, units", "units::BIGINT AS units"))),
    ):
        postgres.write(**models)
        assert postgres.apply().outcome.status == "applied"
        assert_reports_work(postgres, before)
    assert postgres.tables() == postgres.from_scratch()
    assert postgres.sql("SELECT pg_typeof(units)::text FROM bi.top") == [("bigint",)]
    back = rollback(Location((postgres.root,)), execution_time=postgres.now, approve=lambda _: Approval())
    assert back.outcome.status == "applied"
    assert_reports_work(postgres, before)
    assert postgres.sql("SELECT pg_typeof(units)::text FROM bi.top") == [("integer",)]


def test_they_survive_in_a_dev_environment(postgres):
    postgres.write(**MODELS)
    postgres.apply("dev")
    add_reports(postgres, "w__dev")
    before = postgres.sql(FITTINGS)
    postgres.write(**without_method())
    postgres.apply("dev")
    assert_reports_work(postgres, before, "w__dev")


@BOTH_MODES
def test_they_survive_a_column_that_is_dropped_in_place_and_its_return(postgres, mode):
    postgres.configure(mode)
    postgres.write(**MODELS)
    postgres.apply()
    add_reports(postgres)
    before = postgres.sql(FITTINGS)
    in_place = {"forward_only": True, "allow_destructive_models": ["w.*"], "reason": "It is unused."}
    postgres.write(**{name: text.replace("units, ", "") for name, text in MODELS.items()})
    with pytest.raises(RefusedError, match=r"bi.Big 100%: column .*units does not exist"):
        postgres.apply(**in_place)
    postgres.write(**without_method())
    assert postgres.apply(**in_place).outcome.status == "applied"
    assert_reports_work(postgres, before)
    back = rollback(Location((postgres.root,)), execution_time=postgres.now, approve=lambda _: Approval())
    assert back.outcome.status == "applied"
    assert_reports_work(postgres, before)
    assert postgres.sql("SELECT COUNT(method) > 0 FROM w.priced") == [(True,)]


@pytest.mark.parametrize(
    ("mode", "edit", "cause"),
    [
        ("", {"priced": None}, "bi.Big 100%: it reads w.priced, which this plan drops"),
        ("", {"priced": model("EMBEDDED", "SELECT id FROM w.sales")}, "bi.Big 100%: it reads w.priced"),
        ("", {"priced": view("SELECT id, units::TEXT AS units FROM w.sales")}, "bi.Big 100%: operator"),
        (
            "",
            {"sales": daily(SALES.replace("id, day", "1 AS id, price AS p, day"))},
            "bi.stored: it fails on the new data",
        ),
        (NO_VIEW_LAYER, {"priced": view("SELECT id FROM w.sales")}, "bi.Big 100%: column"),
        (
            NO_VIEW_LAYER,
            {"sales": full("SELECT 1 AS units"), "priced": full("SELECT 1 AS id, 4 AS units")},
            "bi.unfilled: column",
        ),
    ],
    ids=["model goes", "embedded", "type", "refresh fails", "view's column goes", "table's column goes"],
)
def test_an_apply_that_would_lose_a_view_is_refused_with_production_unchanged(postgres, mode, edit, cause):
    postgres.configure(mode)
    postgres.build(**MODELS)
    add_reports(postgres)
    before, tables = postgres.sql(FITTINGS), postgres.tables()
    plan_id = postgres.sql("SELECT plan_id FROM sqlmesh._environments")
    postgres.write(**edit)
    with pytest.raises(RefusedError, match=cause):
        postgres.apply()
    assert (postgres.tables(), postgres.sql("SELECT plan_id FROM sqlmesh._environments")) == (tables, plan_id)
    assert_reports_work(postgres, before)


def test_they_survive_a_table_that_becomes_a_view_and_a_view_that_becomes_a_table(postgres):
    postgres.configure(NO_VIEW_LAYER)
    postgres.build(**MODELS)
    add_reports(postgres)
    before = [row for row in postgres.sql(FITTINGS) if row[0].startswith("bi.")]
    postgres.write(
        sales=view(SALES.removesuffix(" WHERE $BATCH")), priced=MODELS["priced"].replace("VIEW", "FULL")
    )
    assert postgres.apply().outcome.status == "applied"
    assert [row for row in postgres.sql(FITTINGS) if row[0].startswith("bi.")] == before
    assert postgres.sql("SELECT * FROM bi.top") == [(7,)]
    assert postgres.tables() == postgres.from_scratch()


def test_the_query_for_redshift_finds_bound_views_in_a_catalog_like_its_own(postgres):
    postgres.build(**MODELS)
    add_reports(postgres)
    assert ("w", "priced", "bi", "Big 100%") in postgres.sql(DEPENDENTS["redshift"])


def test_a_function_on_a_view_is_not_dropped_either(postgres):
    postgres.build(**MODELS)
    postgres.sql("CREATE FUNCTION src.all_priced() RETURNS SETOF w.priced LANGUAGE sql AS 'TABLE w.priced'")
    postgres.write(**without_method())
    with pytest.raises(RefusedError, match=r"function src.all_priced\(\) depends on"):
        postgres.apply()


def test_with_no_privilege_on_a_view_only_an_apply_that_must_touch_it_is_refused(postgres):
    user, connection = f"deployer_{uuid4().hex[:8]}", postgres.server.connection(postgres.name)
    postgres.sql(
        f"CREATE ROLE {user}; GRANT ALL ON DATABASE {postgres.name} TO {user};"
        f"GRANT ALL ON SCHEMA src, sqlmesh TO {user}; GRANT ALL ON ALL TABLES IN SCHEMA src, sqlmesh TO {user}"
    )
    (postgres.root / "config.yaml").write_text(
        CONFIG.format(connection=json.dumps(connection | {"role": user}))
    )
    postgres.write(**MODELS)
    postgres.apply()
    roles = add_reports(postgres)
    before = postgres.sql(FITTINGS)
    postgres.write(sales=daily(SALES.replace("price FROM", "price * 2 AS price, sent FROM")))
    postgres.apply()
    assert_reports_work(postgres, before)

    postgres.write(**without_method())
    with pytest.raises(RefusedError, match=r"(?s)bi.Big 100%: permission denied.*member of the role"):
        postgres.apply()
    postgres.sql(f"GRANT {roles['analyst']} TO {user}")
    postgres.apply()
    assert_reports_work(postgres, before)


def test_a_models_own_grants_and_description_have_the_last_word_and_row_security_stays(postgres):
    postgres.configure(NO_VIEW_LAYER)
    one, two = (f"role_{uuid4().hex[:8]}" for _ in range(2))
    postgres.sql(f"CREATE ROLE {one}; CREATE ROLE {two}")
    postgres.write(
        sales=full("SELECT 1 AS id", f"grants ('select' = ['{one}'])"),
        priced=view("SELECT id FROM w.sales", "description 'Old'"),
    )
    postgres.apply()
    postgres.sql("ALTER TABLE w.sales ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON w.sales USING (id > 5)")
    postgres.write(
        sales=full("SELECT 2 AS n, 1 AS id", f"grants ('select' = ['{two}'])"),
        priced=view("SELECT id FROM w.sales"),
    )
    postgres.apply()
    assert postgres.sql(
        f"SELECT has_table_privilege('{one}', oid, 'SELECT'), has_table_privilege('{two}', oid, 'SELECT'), "
        "relrowsecurity, (SELECT qual FROM pg_policies), obj_description('w.priced'::regclass) "
        "FROM pg_class WHERE oid = 'w.sales'::regclass"
    ) == [(False, True, True, "(id > 5)", None)]


def test_a_view_on_a_declared_source_is_in_nobodys_way(postgres):
    postgres.write(**MODELS)
    postgres.apply()
    postgres.sql("CREATE VIEW src.names AS SELECT name FROM src.shops")
    postgres.write(**without_method())
    assert postgres.apply().outcome.status == "applied"
