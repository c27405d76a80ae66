"""SQLMesh's Snowflake adapter on fakesnow, which translates Snowflake's SQL for DuckDB."""

from contextlib import contextmanager
from string import Template
from unittest import mock

import fakesnow
from fakesnow import info_schema
from fakesnow.cursor import FakeSnowflakeCursor
from sqlglot import exp
from sqlmesh.core.engine_adapter import SnowflakeEngineAdapter

from tests.real_engines.engine import RealEngine

# Snowflake lists views among its tables, and fakesnow does not.
TABLES = Template(
    info_schema.SQL_CREATE_INFORMATION_SCHEMA_TABLES_VIEW.template
    + """UNION ALL BY NAME
    SELECT database_name AS "TABLE_CATALOG", schema_name AS "TABLE_SCHEMA", view_name AS "TABLE_NAME", 'VIEW' AS "TABLE_TYPE"
    FROM duckdb_views WHERE database_name = '${catalog}'"""
)


class SnowflakeEngine(RealEngine):
    dialect = "snowflake"

    def __init__(self):
        self.connection = {"type": "snowflake", "account": "a", "user": "u", "password": "not-a-password", "database": "LAKE", "concurrent_tasks": 1}  # fmt: skip


def stand_in(node):
    """fakesnow has no collations or warehouses, and hands HASH to DuckDB, whose hash has collisions of its own."""
    if isinstance(node, exp.Collate):
        return node.this.transform(stand_in)
    if isinstance(node, exp.CurrentWarehouse):
        return exp.Literal.string("SMALL")
    if isinstance(node, exp.Collation):
        return exp.null()
    if isinstance(node, exp.Anonymous) and node.name.upper() == "HASH":
        texts = (exp.cast(each.transform(stand_in), "text") for each in node.expressions)
        hashed = exp.func("md5_number_lower", exp.cast(exp.func("json_array", *texts), "text"))
        # It sums in floating point, which is exact in any order only for small numbers.
        return exp.paren(exp.Mod(this=hashed, expression=exp.Literal.number(2**40)))
    if isinstance(node, exp.Select) and not node.parent and len({*node.selects}) < len(node.selects):
        # It returns only one of the columns that have the same name.
        node.set("expressions", [each.as_(f"c{place}") for place, each in enumerate(node.selects)])
    return node


@contextmanager
def start(folder):
    translate = FakeSnowflakeCursor._transform
    with (
        mock.patch.object(info_schema, "SQL_CREATE_INFORMATION_SCHEMA_TABLES_VIEW", TABLES),
        fakesnow.patch(nop_regexes=["(?s).*(USE WAREHOUSE|ALTER VIEW .* COMMENT)"]),
        mock.patch.object(
            FakeSnowflakeCursor,
            "_transform",
            lambda cursor, query, values: translate(cursor, query.transform(stand_in), values),
        ),
        mock.patch.object(SnowflakeEngineAdapter, "get_current_catalog", lambda _: "LAKE"),
    ):
        yield SnowflakeEngine()
