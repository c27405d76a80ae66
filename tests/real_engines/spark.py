"""The project of tests/warehouse.py on Spark in local mode, with its state in a DuckDB file."""

import json
import re
from collections import Counter
from contextlib import contextmanager
from uuid import uuid4

from tests.warehouse import Warehouse

# The same rows as on DuckDB.
SALES = """
CREATE TABLE src.sales USING parquet AS
SELECT
  n AS id,
  date_add(DATE '2025-03-01', INT(n DIV 5)) AS day,
  date_add(DATE '2025-03-01', INT(n DIV 5) + n % 3) AS sent,
  NULLIF(n % 4, 3) AS shop_id,
  n % 7 + 1 AS units,
  CAST(CASE WHEN n % 11 <> 4 THEN n * 13 % 50 + 0.75 END AS DECIMAL(9, 2)) AS price,
  CASE WHEN n = 17 THEN 'refund' WHEN n % 6 = 0 THEN NULL WHEN n % 2 = 0 THEN 'card' ELSE 'cash' END AS method
FROM (SELECT INT(id) AS n FROM range(100))
WHERE n DIV 5 <> 6
"""
CONFIG = """
gateways:
  local:
    connection: {{type: spark, concurrent_tasks: 1}}
    state_connection: {{type: duckdb, database: {database}}}
physical_schema_mapping: {{'^w$': {schema}}}
model_defaults: {{dialect: spark, start: '2025-03-01', cron: '@daily'}}
disable_anonymized_analytics: true
"""
_ACCIDENTS = re.compile(r"(Database|Table|Created Time|Location|Statistics)$|(transient_)?lastDdlTime")


@contextmanager
def session(folder):
    """SQLMesh finds the running session, and shares it. A Hive metastore would take several times as long."""
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        # Small queries, each run once: compiling them would take longer than running them.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djdk.lang.Process.launchMechanism=vfork",
        # Hadoop starts a chmod for each file that it writes, so write no checksums.
        "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
        "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
        "spark.local.dir": str(folder),
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.legacy.createHiveTableByDefault": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(folder / "tables"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    try:
        spark.sparkContext.setLogLevel("ERROR")
        spark.sql("CREATE SCHEMA src")
        spark.sql(SALES)
        yield spark
    finally:
        spark.stop()


class SparkWarehouse(Warehouse):
    """All share one catalog, so each keeps its tables in a schema of its own. Models are in Spark's dialect."""

    def __init__(self, root, spark, template):
        self.spark, self.schema = spark, f"p{uuid4().hex[:8]}"
        super().__init__(root, template)

    def configure(self, extra=""):
        self.extra_config = extra
        config = CONFIG.format(database=json.dumps(str(self.database)), schema=self.schema)
        (self.root / "config.yaml").write_text(config + extra)

    def sql(self, query):
        return [tuple(row) for row in self.spark.sql(query).collect()]

    def tables(self, schema="w"):
        frames = {
            name: self.spark.table(f"{schema}.{name}") for _, name, _ in self.sql(f"SHOW VIEWS IN {schema}")
        }
        return {name: (frame.dtypes, Counter(map(repr, frame.collect()))) for name, frame in frames.items()}

    def physical(self, environment="prod"):
        """Each model's table."""
        with self.stock() as context:
            snapshots = context.state_sync.get_environment(environment).snapshots
        return {
            s.name.split('"')[-2]: s.table_name().replace('"', "`") for s in snapshots if s.is_materialized
        }

    def layouts(self, environment="prod"):
        """How each table is made: comments, partition columns, format, properties, and its partitions."""
        found = {}
        for name, table in self.physical(environment).items():
            described = self.sql(f"DESCRIBE TABLE EXTENDED {table}")
            found[name] = [
                (key, re.sub(r"transient_lastDdlTime=\d+", "", value), comment)
                for key, value, comment in described
                if not _ACCIDENTS.match(key)
            ]
            if any(key == "# Partition Information" for key, _, _ in described):
                found[name] += self.sql(f"SHOW PARTITIONS {table}")
        return found

    def assert_right(self):
        """Production's rows and layouts equal those of a build from scratch."""
        scratch = SparkWarehouse(self.root.parent / uuid4().hex, self.spark, self.template)
        scratch.day = self.day
        scratch.configure(self.extra_config)
        scratch.write(self.files)
        # The views of another `prod` would replace ours.
        scratch.stock_apply(scratch.schema)
        assert self.tables() == scratch.tables(f"w__{scratch.schema}")
        assert self.layouts() == scratch.layouts(scratch.schema)
