"""What is sent to Databricks, through SQLMesh's own adapter and a connection that only records."""

from datetime import datetime
from types import SimpleNamespace

import pandas as pd
from sqlglot import exp
from sqlmesh.core.dialect import parse
from sqlmesh.core.engine_adapter import DatabricksEngineAdapter
from sqlmesh.core.model import load_sql_based_model
from sqlmesh.core.snapshot import DeployabilityIndex, Snapshot, SnapshotChangeCategory, SnapshotEvaluator

from planner.domain.times import DAY, Times, to_moment
from planner.mesh.apply.copying import Copier
from tests.engines import test_engines

MODEL = """
MODEL (name lake.w.sales, kind INCREMENTAL_BY_TIME_RANGE (time_column day), dialect databricks);
SELECT CAST(day AS DATE) AS day, CAST(units AS INT) AS {} FROM lake.src.sales
"""


class RecordingCursor:
    def __init__(self):
        self.sent = []

    def execute(self, sql, **_):
        self.sent.append(sql)
        if sql.startswith("DESCRIBE"):
            raise LookupError("TABLE_OR_VIEW_NOT_FOUND")

    def fetchone(self):
        return ("lake",)

    def fetchall(self):
        return [("day", "date"), ("sold", "int")]

    def fetchall_arrow(self):
        return SimpleNamespace(to_pandas=pd.DataFrame)


def snapshot(column):
    found = Snapshot.from_node(load_sql_based_model(parse(MODEL.format(column))), nodes={})
    found.categorize_as(SnapshotChangeCategory.BREAKING)
    return found


def test_a_copy_is_one_atomic_statement_into_a_new_table_and_never_a_shallow_clone():
    cursor, old, new = RecordingCursor(), snapshot("units"), snapshot("sold")
    adapter = DatabricksEngineAdapter(
        lambda: SimpleNamespace(cursor=lambda: cursor),
        default_catalog="lake",
        disable_databricks_connect=True,
        disable_spark_session=True,
    )
    copier = Copier(SnapshotEvaluator(adapter), {new.name: new}, DeployabilityIndex.all_deployable(), None)
    start, projection = (
        to_moment(datetime(2025, 3, 1)),
        {"day": exp.column("day"), "sold": exp.column("units")},
    )
    copier.copy(new, old, projection, Times.between(start, start + 2 * DAY))

    was, now = (exp.to_table(each.table_name()).sql("databricks", identify=True) for each in (old, new))
    days = "`day` BETWEEN CAST('2025-03-01' AS DATE) AND CAST('2025-03-02' AS DATE)"
    assert [sql for sql in cursor.sent if not sql.startswith(("SELECT", "DESCRIBE", "USE"))] == [
        f"CREATE TABLE IF NOT EXISTS {now} (`day` DATE, `sold` INT) PARTITIONED BY (`day`)",
        f"INSERT INTO {now} (`day`, `sold`) SELECT `day`, `sold` "
        f"FROM (SELECT `day` AS `day`, `units` AS `sold` FROM {was}) AS `_subquery` WHERE {days}",
    ]


def test_tables_are_compared_with_the_very_sql_that_is_run_on_spark(monkeypatch):
    monkeypatch.setitem(test_engines.TYPES, "databricks", test_engines.TYPES["spark"])
    spark, databricks = (
        [query.sql(engine, identify=True) for query in test_engines.all_queries(engine)]
        for engine in ("spark", "databricks")
    )
    assert databricks == spark
