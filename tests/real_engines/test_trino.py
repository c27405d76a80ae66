"""What is special about Trino. suite/ has the rest."""

from contextlib import closing

import pytest
from sqlmesh.core.engine_adapter import TrinoEngineAdapter
from trino.dbapi import connect

from planner.comparison.command import compare
from planner.operations.run.command import run as run_due
from scripts.trino import HIVE
from tests.applies.test_rollback import roll_back
from tests.real_engines import digests
from tests.real_engines.engines.trino import TrinoEngine
from tests.real_engines.project import SALES, EngineWarehouse
from tests.warehouse import actions, daily, full, keyed, model, statements

pytestmark = pytest.mark.parametrize("engine", ["trino"], indirect=True)
LOOK_BACK = daily(
    "SELECT id, day, units FROM src.sales WHERE $BATCH", "start '2025-03-09'", kind="lookback 1"
)
WITHOUT_THE_TENTH = [row for row in SALES if row["day"].day != 10]


def test_a_run_sends_a_look_back_models_query_once_and_empties_a_day_that_has_gone(project):
    project.build(sales=LOOK_BACK)
    project.load_sales(WITHOUT_THE_TENTH)
    project.day = 12
    with statements(TrinoEngineAdapter) as sent:
        assert run_due(project.location, execution_time=project.now).passed
    assert sum('"src"."sales"' in sql and "DESCRIBE" not in sql for sql in sent) == 1
    assert project.sql("SELECT DISTINCT DAY(day) FROM w.sales ORDER BY 1") == [(9,), (11,)]


def test_on_hive_a_patch_and_a_run_empty_the_partitions_that_have_no_rows(tmp_path, template, engine):
    project = EngineWarehouse(tmp_path / "project", template, TrinoEngine(engine.server, HIVE))
    project.load_sales(SALES)
    # Hive wants the partition column last.
    text = LOOK_BACK.replace("day, units", "units, day").replace("03-09", "03-06")
    project.build(sales=text)
    project.write(sales=f"{text} AND day <> DATE '2025-03-08'")
    assert actions(project.apply()) == {"sales": "patch"}
    project.load_sales(WITHOUT_THE_TENTH)
    project.day = 12
    assert run_due(project.location, execution_time=project.now).passed
    assert project.sql("SELECT DISTINCT DAY(day) FROM w.sales ORDER BY 1") == [(6,), (9,), (11,)]
    project.assert_right()


def test_more_days_than_one_statement_may_write_are_copied_published_and_brought_back(project):
    text = daily(
        "SELECT CAST(day AS DATE) AS day, 1 AS n FROM UNNEST(SEQUENCE(@start_date, @end_date)) AS t(day)",
        "start '2024-11-29'",
        kind="batch_size 60",
    )
    days = "SELECT COUNT({}), COUNT(DISTINCT day) FROM w.days"
    project.configure("virtual_environment_mode: dev_only\n")
    project.build(days=text)
    project.write(days=text.replace("AS n", "AS one"))
    report = project.apply()
    assert (actions(report), project.ran) == ({"days": "derive"}, {})
    assert project.sql(days.format("one")) == [(102, 102)]
    roll_back(project)
    assert (project.sql(days.format("n")), project.ran) == ([(102, 102)], {})


def test_merged_tables_are_carried_and_no_column_is_derived_from_one_that_iceberg_widened(project):
    totals = (
        "SELECT shop_id, COUNT(*) AS n, CAST(MAX(sent) AS TIMESTAMP) AS seen, "
        "CAST(MIN(method) AS VARCHAR(9)) AS method, MAX(price) AS most FROM src.sales WHERE shop_id >= 0 GROUP BY 1"
    )
    models = {
        "merged": keyed("shop_id", totals),
        "slow": model("SCD_TYPE_2_BY_COLUMN (unique_key shop_id, columns [n], forward_only false)", totals),
        "whole": full(
            totals, "partitioned_by bucket(shop_id, 4)", "physical_properties (format_version = 2)"
        ),
    }
    project.build(**models, widened=full(totals))
    project.write(
        **{name: text.replace("AS most", "AS dearest") for name, text in models.items()},
        widened=full(
            totals.replace("AS most", "AS most, CAST(CAST(MAX(sent) AS TIMESTAMP) AS VARCHAR) AS said")
        ),
    )
    report = project.apply()
    assert [actions(report)[name] for name in models] == ["derive"] * 3
    # Iceberg stores a TIMESTAMP with six decimals, whose text is longer.
    assert project.ran == {"widened": 1}
    project.assert_right()


def test_compare_reads_times_and_nested_values(project):
    query = (
        "SELECT shop_id, CAST(CAST(MAX(sent) AS TIMESTAMP) + INTERVAL '{}' HOUR AS TIMESTAMP(6) WITH TIME ZONE) AS seen, "
        "CAST(MAP(ARRAY['n'], ARRAY[COUNT(*) * {}]) AS MAP(VARCHAR, BIGINT)) AS facts, "
        "CAST(ARRAY[MAX(sent)] AS ARRAY(DATE)) AS dates, CAST(ARRAY[CAST(MAX(sent) AS TIMESTAMP(6) WITH TIME ZONE)] AS ARRAY(TIMESTAMP(6) WITH TIME ZONE)) AS moments, "
        "CAST(ROW(TO_UTF8(MIN(method))) AS ROW(bytes VARBINARY)) AS packed, CAST(MAP(ARRAY[MAX(sent)], ARRAY[ARRAY[TO_UTF8(MIN(method))]]) AS MAP(DATE, ARRAY(VARBINARY))) AS by_day FROM src.sales GROUP BY 1"
    )
    project.build(shops=full(query.format(1, 1), "grain shop_id"))
    project.write(shops=full(query.format(3, 2).replace("GROUP", "WHERE id >= 0 GROUP"), "grain shop_id"))
    project.apply("dev")
    [shops] = compare("dev", paths=project.root).models
    assert {c.name: c.changed for c in shops.columns if c.changed} == {"seen": 4, "facts": 4}, shops
    assert {c.name: c.pattern.amount for c in shops.columns if c.pattern} == {"seen": 7200}


@pytest.fixture
def run(engine):
    """A session in New York. Trino has no temporary views, so they are made in `src`."""
    address = {**engine.connection, "schema": "src", "timezone": "America/New_York"}
    del address["type"]
    with closing(connect(**address)) as connection:
        yield lambda statement: connection.cursor().execute(statement.replace("TEMPORARY ", "")).fetchall()


def test_a_value_equals_itself_and_no_other_nor_null(run):
    listed = {
        "BOOLEAN": ["true", "false"],
        "BIGINT": ["0", "-1", "4294967296"],
        "DECIMAL(38, 2)": ["0", "-0.01"],
        "DOUBLE": ["'0.0'", "'-0.0'", "'NaN'", "'0.3'", "'0.30000000000000004'"],
        "VARCHAR": ["''", "' '", "'a'", "'A'", "'null'"],
        "VARBINARY": ["''", "X'00'"],
        "TIMESTAMP(6)": ["'1970-01-01'", "'1970-01-01 00:00:00.000001'"],
        "TIMESTAMP(6) WITH TIME ZONE": ["'2024-11-03 01:30:00 -04:00'", "'2024-11-03 01:30:00 -05:00'"],
    }
    digests.assert_told_apart(run, "trino", listed)


def test_tuples_are_hashed_whole(run):
    digests.assert_tuples_are_whole(run, "trino")


def test_buckets_do_not_follow_the_sessions_zone(run):
    digests.assert_buckets_are_in_utc(run, "trino", "TIMESTAMP(6) WITH TIME ZONE", "TIMESTAMP(6)")
