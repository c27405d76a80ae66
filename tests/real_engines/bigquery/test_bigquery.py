"""BigQuery's SQL on ZetaSQL, through SQLMesh's own adapter. Every sales table requires a partition filter."""

import re
from dataclasses import replace
from datetime import datetime
from itertools import product
from unittest import mock

import pytest
from sqlglot import exp

from planner import PlannerError
from planner.domain.times import Times, Unit, to_moment
from planner.engines import ComparedTable, bucket_times, differences, within
from planner.engines.clocks import seconds_now
from planner.engines.fields import Field
from planner.engines.profiles import ENGINES
from planner.engines.row_differences import (
    RowMatching,
    Sides,
    changed_rows,
    changes,
    matches,
    odd_keys,
    profile,
)
from planner.mesh.project.state_database import AdapterDatabase
from planner.store.leases import Leases
from planner.store.provenance import Store
from tests.checking import CONTRACT, FILES, MODELS, assert_table_is_checked_and_split
from tests.real_engines.bigquery import emulator
from tests.real_engines.project import SALES, EngineWarehouse
from tests.real_engines.suite import (
    test_doctor,
    test_edits,
    test_going_back,
    test_history,
    test_operations,
    test_savings,
)
from tests.warehouse import daily, full, keyed

REQUIRED = "physical_properties (require_partition_filter = true)"
QUERY = "SELECT id, day, units FROM src.sales WHERE $BATCH"
START = "start '2025-03-09'"


class GuardedWarehouse(EngineWarehouse):
    """A daily model `sales` requires a partition filter, and its reader `total` has one."""

    def write(self, files=None, **models):
        if "time_column" in (sales := models.get("sales", "")) and REQUIRED not in sales:
            models["sales"] = sales.replace(");\n", f", {REQUIRED});\n", 1)
        if "total" in models:
            models["total"] += " WHERE day >= '2025-01-01'"
        super().write(files, **models)


def unguarded(read):
    """For the tests' own look at a table."""

    def reading(project, *arguments):
        with mock.patch.object(project.engine, "check_filters"):
            return read(project, *arguments)

    return reading


@pytest.fixture
def engine():
    with emulator.start() as engine:
        yield engine


@pytest.fixture
def project(tmp_path, template, engine, monkeypatch):
    for name in ("tables", "sql"):
        monkeypatch.setattr(EngineWarehouse, name, unguarded(getattr(EngineWarehouse, name)))
    project = GuardedWarehouse(tmp_path / "project", template, engine)
    project.load_sales(SALES)
    yield project
    # The planner gets round many errors by computing more, which would hide wrong SQL.
    assert [error for error in engine.rejected if "partition" not in error.partition("\n")[0]] == []


@pytest.mark.parametrize(
    "story",
    [
        test_doctor.test_every_check_passes_and_the_scratch_schema_is_gone,
        test_edits.test_each_action_ends_right_and_is_then_compared_and_verified,
        test_going_back.test_a_restatement_replaces_only_what_differs_and_is_rolled_back,
        test_going_back.test_a_rollback_repairs_the_days_that_a_forward_only_release_wrote,
        test_history.test_a_late_row_reaches_the_child_and_a_purged_day_stops_the_apply_until_it_is_kept,
        test_operations.test_a_run_is_recorded_and_only_real_drift_is_found,
        test_savings.test_a_lookup_is_joined_to_the_stored_table_and_a_probe_finds_the_one_day_that_a_filter_bites,
        test_savings.test_with_no_virtual_layer_tables_are_replaced_where_they_stand,
    ],
)
def test_the_suite_of_the_real_engines_holds(project, story):
    story(project)


def test_a_table_is_checked_against_its_contract(project, capfd):
    sales = daily("SELECT id, day, shop_id, units, price, method FROM src.sales WHERE $BATCH")
    project.day = 21
    contract = CONTRACT.replace("DECIMAL(9, 2)", "NUMERIC")
    project.build({**FILES, "contracts/sales.yml": contract}, **{**MODELS, "sales": sales})
    assert_table_is_checked_and_split(project, capfd)


def test_a_models_own_query_still_needs_its_partition_filter(project):
    project.write(sales=daily(QUERY, START), whole=full("SELECT SUM(units) AS units FROM w.sales"))
    with pytest.raises(PlannerError, match=r"w.whole failed: Cannot query over table"):
        project.apply()


def test_a_clone_is_not_cloned_again(project, engine):
    query, depths = "SELECT id, day, units AS a FROM src.sales WHERE $BATCH", []
    project.build(lines=daily(query, START))
    for name in "bcd":
        project.write(lines=daily(query.replace("AS a", f"AS {name}"), START))
        project.apply()
        assert project.days_run == {}
        depths.append(engine.get(exp.to_table(project.physical()["lines"], dialect="bigquery")).depth)
    assert depths == [1, 0, 1]
    project.assert_right()


def test_a_copy_is_split_to_stay_within_the_partitions_of_one_statement(project, engine, monkeypatch):
    project.build(sales=daily(QUERY))
    monkeypatch.setitem(ENGINES, "bigquery", replace(ENGINES["bigquery"], most_partitions=4))
    project.write(sales=daily(QUERY.replace("units", "units, units * 2 AS halves")))
    engine.sent.clear()
    project.apply()
    days = [re.findall(r"2025-03-(\d\d)", sql)[-2:] for sql in engine.sent if "INSERT INTO" in sql]
    assert (project.days_run, [*dict.fromkeys(map("-".join, days))]) == ({}, ["01-04", "05-08", "09-10"])
    project.assert_right()


def test_with_no_virtual_layer_a_table_gets_other_partitions(project):
    query = "SELECT id, day, sent FROM src.sales"
    project.configure("virtual_environment_mode: dev_only\n")
    project.build(parcels=full(query, "partitioned_by day"))
    project.write(parcels=full(query, "partitioned_by sent"))
    assert project.apply().outcome.status == "applied"
    assert project.layouts() == {"parcels": ("sent", False)}
    project.assert_right()


def test_keys_that_the_source_has_purged_are_found_and_kept(project):
    project.build(seen=keyed("id", QUERY))
    project.load_sales([row for row in SALES if row["id"] > 2])
    project.write(seen=keyed("id", QUERY.replace("units", "units, method")))
    assert [loss.rows for loss in project.apply().losses] == [3]
    project.apply(keep_history=["w.seen"], reason="The source forgets.")
    assert project.sql("SELECT COUNT(*), COUNT(method) FROM w.seen WHERE id < 3") == [(3, 0)]


def test_the_planners_own_tables_can_be_kept_there(engine):
    text = 'It\'s \\ "quoted"\n\N{ROCKET}'
    with engine.adapter() as adapter:
        database = AdapterDatabase(adapter)
        Store(database, "sqlmesh_planner").add_promotion(text, None)
        assert Store(database, "sqlmesh_planner").promotions() == {text: None}

        leases = Leases(database, "sqlmesh_planner", seconds_now("bigquery"))
        for token in ("kept", "expired"):
            leases.add(token, text, -1000)
        leases.extend("kept", 1000)
        leases.remove_expired()
        assert [(claim.token, claim.holder, claim.is_live) for claim in leases.claims()] == [
            ("kept", text, True)
        ]


def differing(engine, old, new, pairs, unit=None, times=None):
    """The buckets in which two queries differ along their column `t`, for each pair of columns."""
    sides = []
    for name, query in (("old", old), ("new", new)):
        engine.run(f"CREATE OR REPLACE TABLE w.{name} AS {query}")
        with engine.adapter() as adapter:
            types = adapter.columns(f"w.{name}")
        sides.append(
            ComparedTable(exp.to_table(f"w.{name}"), types, "t", times and within("t", types["t"], times))
        )
    query = differences("bigquery", *sides, [(pair,) for pair in pairs], unit or Unit.DAY)
    rows = engine.sql(query.sql("bigquery", identify=True))
    return [[row[0] for row in rows if row[3 + place]] for place in range(len(pairs))]


CONFUSABLE = {
    "INT64": ["0", "9007199254740992", "9007199254740993"],
    "FLOAT64": ["0.0", "'-0.0'", "0.3", "0.30000000000000004", "'nan'", "'inf'", "'-inf'"],
    "NUMERIC": ["0", "'0.000000001'", "'-0.000000001'"],
    "BIGNUMERIC": ["0", "'1e-38'"],
    "BOOL": ["TRUE", "FALSE"],
    "STRING": ["''", "' '", "'null'", "'a'", "'A'", "'a '", r"'\u00e9'", r"'e\u0301'"],
    "BYTES": ["b''", r"b'\x00'"],
    "TIME": ["'00:00:00'", "'00:00:00.000001'"],
    "DATETIME": ["'2025-03-01 00:00:00'", "'2025-03-01 00:00:00.000001'"],
    "TIMESTAMP": ["'2025-03-01 00:00:00'", "'2025-03-01 00:00:00.000001'"],
    "ARRAY<STRING>": ["['a', 'b']", "['b', 'a']", "['a,b']", "['']"],
    "STRUCT<a INT64, b INT64>": ["(1, NULL)", "(NULL, 1)", "(NULL, NULL)"],
}


def test_the_digest_tells_values_apart_whatever_their_column_is_called(engine):
    padded = [
        [f"CAST({v} AS {type_})" for v in (*values, *["NULL"] * 9)] for type_, values in CONFUSABLE.items()
    ]
    rows = (", ".join(f"{values[i]} AS x{n}" for n, values in enumerate(padded)) for i in range(9))
    values = " UNION ALL ".join(f"SELECT {i} AS i, {row}" for i, row in enumerate(rows))
    old, new = (
        f"WITH v AS ({values}) SELECT a.i * 9 + b.i AS t, "
        f"{', '.join(f'{side}.x{n} AS {side}{n}' for n in range(len(padded)))} FROM v AS a, v AS b"
        for side in "ab"
    )
    found = differing(engine, old, new, [(f"a{n}", f"b{n}") for n in range(len(padded))])
    expected = [[a * 9 + b for a, b in product(range(9), repeat=2) if each[a] != each[b]] for each in padded]
    assert dict(zip(CONFUSABLE, found, strict=True)) == dict(zip(CONFUSABLE, expected, strict=True))


def test_compare_takes_a_column_of_any_type_for_a_key_or_a_value(engine):
    types = {f"x{n}": exp.DataType.build(type_, "bigquery") for n, type_ in enumerate(CONFUSABLE)}
    for name, place in (("old", 0), ("new", 1)):
        casts = (
            f"CAST({values[place]} AS {type_}) AS x{n}"
            for n, (type_, values) in enumerate(CONFUSABLE.items())
        )
        engine.run(f"CREATE TABLE w.{name} AS SELECT {', '.join(casts)}")
    sides = Sides(
        "bigquery", *(ComparedTable(exp.to_table(f"w.{name}"), types, None) for name in ("old", "new"))
    )
    fields = [Field(name, name, type_, type_) for name, type_ in types.items()]

    def rows(query):
        return engine.sql(query.sql("bigquery", identify=True))

    assert rows(profile(sides, list(types), is_old=True))[0][:2] == ("all", 1)
    assert rows(matches(sides, fields)) == [("all", 1, 1, 1, 1, 0, 0, 0)]
    assert len(rows(odd_keys(sides, fields, "lost", 3, whole_rows=True))) == 1
    by_all, by_none = RowMatching(fields, list(types), is_unique=False), RowMatching([], is_unique=False)
    assert rows(changes(sides, by_all, fields, range(len(fields)))) == []
    assert rows(changes(sides, by_none, fields, range(len(fields))))[0][:2] == ("all", 1)
    assert rows(changed_rows(sides, by_all, fields, 3)) == []


@pytest.mark.parametrize("type_", ["DATETIME", "TIMESTAMP"])
def test_a_difference_falls_in_its_interval(engine, type_):
    moment = to_moment(datetime(2025, 3, 9, 2, 37))
    old, new = (f"SELECT {type_} '2025-03-09 02:37:00.5' AS t, {x} AS x" for x in (1, 2))
    for unit in (Unit.QUARTER_HOUR, Unit.HOUR, Unit.DAY, Unit.MONTH, Unit.YEAR):
        expected = Times.between(moment, moment + 1).aligned(unit)
        [[bucket]] = differing(engine, old, new, [("x", "x")], unit, expected)
        assert bucket_times(bucket, unit, None) == expected
