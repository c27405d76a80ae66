"""The project of tests/warehouse.py, with Postgres as its warehouse and its state store."""

import json
from collections import Counter
from uuid import uuid4

from tests.warehouse import Warehouse

# The same rows as on DuckDB.
SOURCES = """
CREATE SCHEMA src;
CREATE TABLE src.sales AS
SELECT
  n AS id,
  DATE '2025-03-01' + n / 5 AS day,
  DATE '2025-03-01' + n / 5 + n % 3 AS sent,
  NULLIF(n % 4, 3) AS shop_id,
  n % 7 + 1 AS units,
  (CASE WHEN n % 11 <> 4 THEN n * 13 % 50 + 0.75 END)::DECIMAL(9, 2) AS price,
  CASE WHEN n = 17 THEN 'refund' WHEN n % 6 = 0 THEN NULL WHEN n % 2 = 0 THEN 'card' ELSE 'cash' END AS method
FROM generate_series(0, 99) AS t(n)
WHERE n / 5 <> 6;
CREATE TABLE src.shops AS
SELECT * FROM (VALUES (0, 'Quay', 'north'), (1, 'Mill', 'North'), (2, 'Dock', NULL), (5, 'Yard', 'south')) AS t(id, name, region);
"""
CONFIG = """
gateways:
  local:
    connection: {connection}
model_defaults: {{dialect: postgres, start: '2025-03-01', cron: '@daily'}}
disable_anonymized_analytics: true
"""
_COLUMNS = """
SELECT relname, attname, format_type(atttypid, atttypmod)
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace JOIN pg_attribute ON attrelid = pg_class.oid
WHERE nspname = '{}' AND relkind IN ('r', 'v', 'm', 'p') AND attnum > 0 AND NOT attisdropped
ORDER BY relname, attnum
"""


class PostgresWarehouse(Warehouse):
    """Each has a database of its own, a copy of `origin`. Its models are in Postgres's dialect."""

    def __init__(self, root, server, origin="template0", name=None):
        self.server, self.origin, self.name = server, origin, name or f"w{uuid4().hex[:12]}"
        server.create_database(self.name, origin)
        super().__init__(root, None)

    def configure(self, extra=""):
        self.extra_config = extra
        connection = json.dumps(self.server.connection(self.name))
        (self.root / "config.yaml").write_text(CONFIG.format(connection=connection) + extra)

    def sql(self, query):
        return self.server.sql(query, self.name)

    def tables(self, schema="w"):
        columns = {}
        for table, name, type_ in self.sql(_COLUMNS.format(schema)):
            columns.setdefault(table, []).append((name, type_))
        return {
            table: (found, Counter(map(repr, self.sql(f'SELECT * FROM "{schema}"."{table}"'))))
            for table, found in columns.items()
        }

    def scratch(self):
        """The same files and sources, built by stock SQLMesh in another database."""
        scratch = PostgresWarehouse(self.root.parent / uuid4().hex, self.server, self.origin)
        scratch.day = self.day
        scratch.configure(self.extra_config)
        for change in self.source_changes:
            scratch.sql(change)
        scratch.build(self.files)
        return scratch

    def from_scratch(self):
        return self.scratch().tables()

    def disconnect(self, condition="TRUE"):
        """End this database's connections from the server's side, as a restart would."""
        return self.server.sql(
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{self.name}' AND ({condition})"
        )


def make_template(root, server):
    """A database with the sources and an empty SQLMesh state."""
    warehouse = PostgresWarehouse(root, server)
    warehouse.sql(SOURCES)
    with warehouse.stock() as context:
        context.state_sync.get_environments()
    warehouse.disconnect()
    return warehouse.name
