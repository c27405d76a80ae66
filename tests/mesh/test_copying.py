"""On an engine with zero-copy clones, a copy is a clone wherever that is all it takes."""

from dataclasses import replace

import pytest
from sqlglot import exp
from sqlmesh.core.engine_adapter import DuckDBEngineAdapter as Adapter

from planner import PlannerError
from planner.engines.profiles import ENGINES
from tests.warehouse import daily, full, keyed

QUERY = "SELECT id, day, units, price FROM src.sales"
DAILY, FULL, KEYED = daily(f"{QUERY} WHERE $BATCH"), full(QUERY), keyed("id", f"{QUERY} WHERE $BATCH")
DESCRIBED = daily(f"{QUERY} WHERE $BATCH", "description 'Each sale'")
DATED = DAILY + " AND (day <> '2025-03-04' OR units > 3)"


@pytest.fixture
def steps(monkeypatch):
    """Gives DuckDB clones, which here are copies, and lists how the planner then fills tables."""
    seen, execute = [], Adapter.execute

    def clone_table(adapter, target, source, **_):
        seen.append("clone")
        execute(
            adapter,
            exp.Create(this=exp.to_table(target), kind="TABLE", expression=exp.select("*").from_(source)),
        )

    def watched(adapter, statement, *arguments, **keywords):
        if isinstance(statement, exp.Alter) and not statement.find(exp.AlterRename):
            seen.append("drop" if statement.find(exp.Drop) else "rename")
        elif (
            isinstance(statement, exp.Insert | exp.Create)
            and statement.expression
            and statement.args.get("kind") != "VIEW"
            and not statement.expression.find(exp.Boolean)
        ):
            reads = statement.expression.find_all(exp.Table)
            seen.extend({"copy" for table in reads if table.name.startswith("w__sales__")})
        return execute(adapter, statement, *arguments, **keywords)

    monkeypatch.setitem(ENGINES, "duckdb", replace(ENGINES["duckdb"], clones=True))
    monkeypatch.setattr(Adapter, "clone_table", clone_table)
    monkeypatch.setattr(Adapter, "execute", watched)
    return seen


def narrowed(text):
    return text.replace("units, price", "price AS amount")


def drafts(warehouse):
    return warehouse.sql("SELECT table_name FROM information_schema.tables WHERE table_name LIKE '%clone'")


@pytest.mark.parametrize(
    ("before", "after", "expected", "ran"),
    [
        (DAILY, narrowed(DAILY), ["clone", "drop", "rename"], {}),
        (FULL, narrowed(FULL), ["clone", "drop", "rename"], {}),
        (KEYED, narrowed(KEYED), ["clone", "drop", "rename"], {}),
        (DAILY, DATED, ["clone"], {"sales": 1}),
        (DAILY, DAILY.replace("price", "price, units * 2 AS halves"), ["copy"], {}),
        (DAILY, DAILY.replace("units, price", "price, units"), ["copy"], {}),
        (FULL, FULL.replace("units, price", "units AS price, price AS units"), ["copy"], {}),
        (DAILY, narrowed(DESCRIBED), ["copy"], {}),
    ],
    ids=["daily", "full", "unique key", "patch", "formula", "reorder", "swapped names", "new comment"],
)
def test_a_table_is_cloned_where_it_can_be_and_copied_where_it_must(
    warehouse, steps, before, after, expected, ran
):
    warehouse.build(sales=before)
    warehouse.write(sales=after)
    warehouse.apply()
    assert (steps, warehouse.ran, drafts(warehouse)) == (expected, ran, [])
    warehouse.assert_right()


def test_a_clone_keeps_no_rows_of_the_intervals_that_are_still_to_run(warehouse, steps):
    warehouse.build(sales=DAILY)
    before = warehouse.tables()
    warehouse.write(sales=DATED)
    warehouse.apply("dev", start="2025-03-06")
    assert steps == ["clone"]
    assert warehouse.sql("SELECT MIN(day)::TEXT FROM w__dev.sales") == [("2025-03-06",)]
    assert warehouse.tables() == before
    warehouse.apply()
    warehouse.assert_right()


def test_a_clone_that_cannot_be_altered_is_dropped_for_a_copy(warehouse, steps, monkeypatch):
    execute = Adapter.execute

    def refusing(adapter, statement, *arguments, **keywords):
        if isinstance(statement, exp.Alter) and statement.find(exp.RenameColumn):
            raise RuntimeError("This table format cannot rename a column")
        return execute(adapter, statement, *arguments, **keywords)

    monkeypatch.setattr(Adapter, "execute", refusing)
    warehouse.build(sales=DAILY)
    warehouse.write(sales=narrowed(DAILY))
    warehouse.apply()
    assert (steps, warehouse.ran, drafts(warehouse)) == (["clone", "drop", "copy"], {}, [])
    warehouse.assert_right()


def test_a_query_that_the_engine_rejects_is_not_blamed_on_the_copy(warehouse):
    warehouse.build(sales=DAILY)
    warehouse.write(sales=DAILY + " AND (day <> '2025-03-04' OR LENGTH(units) > 1)")
    with pytest.raises(PlannerError, match=r"^w\.sales failed: Binder Error") as raised:
        warehouse.apply()
    assert "--no-patch" not in str(raised.value)
