"""The project of which `4e24254/` holds the records, and the way between its database and text."""

import json
from contextlib import closing

import duckdb

from tests.contract_files import odcs, registered
from tests.warehouse import daily, full

SCHEMAS = ("sqlmesh", "sqlmesh_planner", "sqlmesh__w", "w")
CONFIG = """
variables: {api_key: "{{ env_var('API_KEY') }}"}
before_all:
  - CREATE OR REPLACE TABLE src.seen AS SELECT '{{ env_var("PII_KEY") }}' AS pii, @api_key AS api, '$LABEL' AS label
"""
KEYS = {"API_KEY": "made-up-api-key-1", "PII_KEY": "made-up-pii-key-1"}
SALES = "SELECT id, day, units, price FROM src.sales WHERE $BATCH"
FIRST = {
    "sales": daily(SALES, "grain id"),
    "volume": daily("SELECT day, SUM(units) AS units FROM w.sales WHERE $BATCH GROUP BY day"),
    "shops": full("SELECT id, name FROM src.shops"),
}
FILES = {
    "planner.yaml": """
reconciliation:
  all_sales:
    model: w.sales
    query: SELECT COUNT(*) FROM src.sales WHERE day BETWEEN @start_date AND @end_date
""",
    **registered(shops=odcs("name: id, required: true", "name: name", model="w.shops")),
}
FORWARD_ONLY = {"volume": FIRST["volume"].replace("SUM(units)", "SUM(units + 0 * id)")}
DOUBLED = {"sales": daily(SALES.replace("price", "price * 2 AS price, units + 1 AS more"), "grain id")}
SAVED = {"sales": DOUBLED["sales"] + " AND units > 1"}


def dump(database):
    """A line of JSON for each statement that creates a table or view, and one for each row."""
    with closing(duckdb.connect(database)) as connection:
        where = f"WHERE schema_name IN {SCHEMAS} ORDER BY ALL"
        for schema, name, sql in connection.sql(
            f"SELECT schema_name, table_name, sql FROM duckdb_tables() {where}"
        ).fetchall():
            yield json.dumps(sql)
            for row in connection.sql(f'SELECT COLUMNS(*)::TEXT FROM "{schema}"."{name}"').fetchall():
                yield json.dumps([f'"{schema}"."{name}"', *row])
        for (sql,) in connection.sql(f"SELECT sql FROM duckdb_views() {where}").fetchall():
            yield json.dumps(sql)


def load(database, lines):
    with closing(duckdb.connect(database)) as connection:
        connection.begin()
        for schema in SCHEMAS:
            connection.execute(f"CREATE SCHEMA {schema}")
        for entry in map(json.loads, lines):
            if isinstance(entry, str):
                connection.execute(entry)
            else:
                table, *row = entry
                connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        connection.commit()
