"""The faster forms of SQLMesh's and sqlglot's calls give what the libraries themselves give."""

import copy
import gc
import pickle
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlglot import Dialect, ParseError, exp, serde
from sqlmesh.core.dialect import parse
from sqlmesh.core.model import load_sql_based_model
from sqlmesh.utils.cache import FileCache
from sqlmesh.utils.cron import CroniterCache

from planner.domain.collector import few_collections, make_room_for
from planner.mesh.compat.shortcuts import shortcuts

PLAIN = "MODEL (name w.m, kind FULL);\nSELECT a, b + 1 AS c FROM t UNION ALL SELECT 1, 2 -- The last word."
AUDITED = "MODEL (name w.m, audits (forall(criteria := (a IN (SELECT a FROM u))))); SELECT a FROM t"


def test_each_caller_gets_a_tree_of_its_own_in_its_own_dialect():
    with shortcuts():
        exp.to_table("a.b").set("db", exp.to_identifier("other"))
        assert exp.to_table("a.b").sql() == "a.b"
        assert exp.to_table("a.b").this.parent.db == "a"
        types = [
            exp.DataType.build("INT8", dialect=each).sql() for each in ("duckdb", "clickhouse", "duckdb")
        ]
    assert (types[0], types[2]) == ("BIGINT", "BIGINT")
    assert types[1] == exp.DataType.build("INT8", dialect="clickhouse").sql() != "BIGINT"


def test_a_text_that_does_not_parse_fails_each_time():
    with shortcuts():
        for dialect in (None, None, Dialect.get_or_raise("duckdb")):
            with pytest.raises(ParseError):
                exp.maybe_parse("1 +", dialect=dialect)


def test_a_schedule_steps_as_sqlmesh_steps_it_also_through_the_hour_that_a_zone_repeats():
    def steps():
        moments = [datetime(2025, 10, 25, 23, tzinfo=UTC) + timedelta(minutes=30 * n) for n in range(8)]
        return [
            [each.isoformat() for each in (s.get_next(), s.get_next(), s.get_prev(estimate=True))]
            for cron in ("@daily", "30 2 * * *", "@hourly", "@monthly")
            for zone in (None, ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Kolkata"))
            for s in (CroniterCache(cron, moment, zone) for moment in moments)
        ]

    expected = steps()
    with shortcuts():
        assert (steps(), steps()) == (expected, expected)


@pytest.fixture
def cache(tmp_path):
    cache = FileCache(tmp_path, prefix="model_definition")
    for name, text in (("plain", PLAIN), ("audited", AUDITED)):
        cache.put(name, value=load_sql_based_model(parse(text)))
    return cache


@pytest.mark.parametrize("name", ["plain", "audited"])
@pytest.mark.parametrize(
    "passed_on", [lambda m: m, copy.deepcopy, lambda m: m.copy(), lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_cached_model_is_the_one_that_sqlmesh_reads_even_after_the_project_is_closed(
    cache, name, passed_on
):
    with shortcuts():
        model = cache.get(name)
    model, expected = passed_on(model), cache.get(name)
    assert serde.dump(model.query) == serde.dump(expected.query)
    assert (model.query_, model.audits, model.json()) == (expected.query_, expected.audits, expected.json())


def test_a_cached_query_is_rebuilt_only_when_it_is_read_and_is_pickled_without_the_planner(cache):
    with shortcuts():
        model = cache.get("plain")
        assert not isinstance(model.query_.__pydantic_private__.data["_parsed"], exp.Expr)
        assert b"planner" not in pickle.dumps(model)
        assert model.query is model.query


def test_a_missing_or_damaged_entry_is_none(cache):
    cache._cache_entry_path("plain").write_bytes(b"\x1f\x8b cut short")
    with shortcuts():
        assert (cache.get("plain"), cache.get("absent")) == (None, None)


def test_a_private_attribute_is_read_as_it_was_set_and_an_unknown_one_is_an_error():
    model = load_sql_based_model(parse(PLAIN))
    with shortcuts():
        model._data_hash = "1"
        assert (model._data_hash, hasattr(model, "_unknown"), hasattr(model, "unknown")) == (
            "1",
            False,
            False,
        )


def test_the_room_made_for_a_large_project_lasts_until_the_command_ends():
    before = gc.get_threshold()
    with few_collections():
        with few_collections():
            make_room_for(10_000)
            room = gc.get_threshold()
        assert gc.get_threshold() == room
    assert gc.get_threshold() == before
