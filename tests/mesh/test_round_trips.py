"""A plan and an apply ask the warehouse few questions about its catalog, and never act on an old answer."""

import threading
from collections import Counter

import duckdb
import pytest
from sqlglot import exp, parse_one
from sqlmesh.core.engine_adapter import DuckDBEngineAdapter

from planner.mesh.compat.catalog_memory import columns_remembered, current_catalog_remembered
from tests.side_by_side import use_tasks
from tests.warehouse import daily, entries, statements

SALES = "SELECT id, day, {} AS units FROM src.sales WHERE $BATCH"
EDITED = daily(SALES.format("IF(day >= '2025-03-09', units + DAY(sent)::INT, units)"))
READERS = {
    f"reader_{n}": daily(f"SELECT id, day, units + {n} AS units FROM w.sales WHERE $BATCH") for n in range(5)
}


@pytest.fixture
def adapter():
    adapter = DuckDBEngineAdapter(duckdb.connect)
    adapter.execute("CREATE TABLE t (a INT); CREATE TABLE u (b TEXT); ATTACH ':memory:' AS other")
    with columns_remembered([adapter], ["t"]), current_catalog_remembered([adapter]):
        yield adapter
    adapter.close()


def test_columns_are_read_once_while_only_rows_or_other_tables_change(adapter):
    with statements() as sent:
        adapter.columns("t")["a"].set("this", exp.DType.TEXT)
        for sql in ("INSERT INTO t VALUES (1)", "DELETE FROM t", "SELECT * FROM t", "DROP TABLE u"):
            adapter.execute(parse_one(sql))
        assert adapter.columns(exp.to_table("t")) == {"a": exp.DataType.build("INT")}
    assert sum(sql.startswith("DESCRIBE") for sql in sent) == 1


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        ["ALTER TABLE T RENAME COLUMN a TO b"],
        ["CREATE OR REPLACE TABLE main.t AS SELECT 1 AS b"],
        ["ALTER TABLE t RENAME TO old", "ALTER TABLE u RENAME TO t"],
        ["CREATE TABLE other.main.x (b INT)", "ALTER TABLE other.main.x RENAME TO t", "USE other"],
    ],
)
def test_columns_are_read_again_after_a_statement_that_can_change_them(adapter, change, as_text):
    assert list(adapter.columns("t")) == ["a"]
    for sql in change:
        adapter.execute(sql if as_text else parse_one(sql, "duckdb"))
    assert list(adapter.columns("t")) == ["b"]


def test_the_columns_of_any_other_table_are_read_each_time_since_python_code_can_change_them(adapter):
    assert list(adapter.columns("u")) == ["b"]
    adapter.cursor.execute("CREATE OR REPLACE TABLE u (c INT)")
    assert list(adapter.columns("u")) == ["c"]


def test_a_failed_statement_has_the_columns_read_again_since_it_ends_a_transaction(adapter):
    adapter.cursor.begin()
    adapter.execute("ALTER TABLE t RENAME COLUMN a TO b")
    assert list(adapter.columns("t")) == ["b"]
    with pytest.raises(duckdb.Error):
        adapter.execute(parse_one("INSERT INTO t VALUES ('no number')"))
    adapter.cursor.rollback()
    assert list(adapter.columns("t")) == ["a"]


def test_a_dropped_table_has_no_columns(adapter):
    adapter.columns("t")
    adapter.drop_table("t")
    with pytest.raises(duckdb.Error):
        adapter.columns("t")


def test_the_current_catalog_is_read_once_until_it_is_changed(adapter):
    with statements() as sent:
        assert [adapter.get_current_catalog(), adapter.get_current_catalog()] == ["memory", "memory"]
    assert len(sent) == 1
    adapter.set_current_catalog("other")
    assert adapter.get_current_catalog() == "other"


def test_an_apply_describes_a_table_at_most_once_to_plan_and_once_to_build(warehouse):
    warehouse.build(sales=daily(SALES.format("units")), **READERS)
    warehouse.write(sales=EDITED)
    with statements() as sent:
        warehouse.apply()
    described = Counter(sql.partition("DESCRIBE ")[2] for sql in sent if "DESCRIBE " in sql and "w__" in sql)
    assert max(described.values()) == 2
    warehouse.assert_right()


def test_a_plan_counts_its_tables_in_one_query_and_one_that_is_gone_costs_only_its_own_size(warehouse):
    warehouse.build(sales=daily(SALES.format("units")), **READERS)
    warehouse.write(sales=EDITED)
    with statements() as sent:
        assert entries(warehouse.plan())["reader_1"].estimate.rows == 9
    assert sum("COUNT(*)" in sql for sql in sent) == 1
    assert not any("DESCRIBE" in sql and "shops" in sql for sql in sent)
    ((table,),) = warehouse.sql("SELECT table_name FROM duckdb_tables() WHERE table_name LIKE 'w__reader_0%'")
    warehouse.sql(f"DROP TABLE sqlmesh__w.{table}")
    found = entries(warehouse.plan())
    assert (found["reader_0"].estimate.rows, found["reader_1"].estimate.rows) == (None, 9)


@pytest.mark.parametrize("is_set_first", [True, False])
def test_a_plan_reads_columns_side_by_side_where_each_thread_has_a_cursor(
    warehouse, monkeypatch, is_set_first
):
    threads, columns = set(), DuckDBEngineAdapter.columns
    if is_set_first:
        use_tasks(warehouse, 2)
    warehouse.build(sales=daily(SALES.format("units")), **READERS)
    if not is_set_first:
        use_tasks(warehouse, 2)
    warehouse.write(sales=EDITED)
    monkeypatch.setattr(
        DuckDBEngineAdapter, "columns", lambda *given: threads.add(threading.get_ident()) or columns(*given)
    )
    assert {model.action.value for model in warehouse.plan().models} == {"patch"}
    assert (len(threads) > 1) == is_set_first
