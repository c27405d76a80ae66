"""A small real project on DuckDB, for tests that plan and apply."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import duckdb
from sqlmesh import Context
from sqlmesh.core.console import NoopConsole, set_console
from sqlmesh.core.engine_adapter import DuckDBEngineAdapter
from sqlmesh.core.snapshot import SnapshotEvaluator
from sqlmesh.utils.date import make_inclusive, to_timestamp

import planner

# Twenty days of sales, five a day. Nothing was sold on the 7th.
SOURCES = """
CREATE SCHEMA src;
CREATE TABLE src.sales AS
SELECT
  n::INT AS id,
  DATE '2025-03-01' + (n // 5)::INT AS day,
  DATE '2025-03-01' + (n // 5 + n % 3)::INT AS sent,
  NULLIF(n % 4, 3)::INT AS shop_id,
  (n % 7 + 1)::INT AS units,
  (CASE WHEN n % 11 <> 4 THEN n * 13 % 50 + 0.75 END)::DECIMAL(9, 2) AS price,
  CASE WHEN n = 17 THEN 'refund' WHEN n % 6 = 0 THEN NULL WHEN n % 2 = 0 THEN 'card' ELSE 'cash' END AS method
FROM range(100) AS t(n)
WHERE n // 5 <> 6;
CREATE TABLE src.shops AS
FROM (VALUES (0, 'Quay', 'north'), (1, 'Mill', 'North'), (2, 'Dock', NULL), (5, 'Yard', 'south')) AS t(id, name, region);
"""
EXTERNAL = """
- name: src.sales
  columns: {id: INT, day: DATE, sent: DATE, shop_id: INT, units: INT, price: "DECIMAL(9, 2)", method: TEXT}
- name: src.shops
  columns: {id: INT, name: TEXT, region: TEXT}
"""
CONFIG = """
gateways:
  local:
    connection: {{type: duckdb, database: {database}}}
model_defaults: {{dialect: duckdb, start: '2025-03-01', cron: '@daily'}}
disable_anonymized_analytics: true
"""
BATCH = "day BETWEEN @start_date AND @end_date"


def model(kind, query, *properties):
    return f"MODEL (name w.$NAME, kind {', '.join([kind, *properties])});\n{query.replace('$BATCH', BATCH)}"


def full(query, *properties):
    return model("FULL", query, *properties)


def view(query, *properties):
    return model("VIEW", query, *properties)


def daily(query, *properties, kind=""):
    return model(f"INCREMENTAL_BY_TIME_RANGE (time_column day{kind and ', '}{kind})", query, *properties)


def keyed(key, query, *properties, kind=""):
    return model(f"INCREMENTAL_BY_UNIQUE_KEY (unique_key {key}{kind and ', '}{kind})", query, *properties)


@contextmanager
def statements(adapter=DuckDBEngineAdapter):
    """The SQL that this kind of adapter sends inside."""
    execute, sent = adapter._execute, []
    with mock.patch.object(
        adapter, "_execute", lambda a, sql, *r, **k: sent.append(sql) or execute(a, sql, *r, **k)
    ):
        yield sent


class Warehouse:
    """Its clock starts on 11 March, with ten days to build."""

    def __init__(self, root, template):
        self.root, self.template, self.day = Path(root), template, 11
        self.root.mkdir(parents=True)
        self.database = self.root / "db.duckdb"
        self.files, self.source_changes = {}, []
        self.ran = Counter()
        """Days that each model's own query ran for in the last apply; 1 for a whole table."""
        if template:
            shutil.copyfile(template, self.database)
        self.configure()
        (self.root / "external_models.yaml").write_text(EXTERNAL)

    @property
    def now(self):
        return f"2025-03-{self.day:02} 02:00:00"

    def configure(self, extra=""):
        self.extra_config = extra
        (self.root / "config.yaml").write_text(CONFIG.format(database=json.dumps(str(self.database))) + extra)

    def write(self, files=None, **models):
        """Add, replace or (with None) delete models by name, and other files by path."""
        named = {f"models/{name}.sql": text and text.replace("$NAME", name) for name, text in models.items()}
        for path, text in {**(files or {}), **named}.items():
            self.files[path] = text
            (self.root / path).parent.mkdir(exist_ok=True)
            (self.root / path).unlink(missing_ok=True)
            if text is not None:
                (self.root / path).write_text(text)
        # SQLMesh tells an edit by the file's time, and tests edit faster than that clock ticks.
        shutil.rmtree(self.root / ".cache" / "model_definition", ignore_errors=True)

    def build(self, files=None, **models):
        """Write these and bring production to them, with stock SQLMesh."""
        self.write(files, **models)
        self.stock_apply()

    def plan(self, environment="prod", **arguments):
        return planner.plan(environment, paths=self.root, execution_time=self.now, **arguments)

    def apply(self, environment="prod", **arguments):
        with self.counting():
            return planner.apply(environment, paths=self.root, execution_time=self.now, **arguments)

    def cli(self, *arguments, **options):
        command = [sys.executable, "-m", "planner", *map(str, arguments)]
        options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=False, **options)

    @contextmanager
    def stock(self):
        set_console(NoopConsole())
        with closing(Context(paths=self.root)) as context:
            yield context

    def stock_apply(self, environment="prod", **arguments):
        with self.stock() as context, self.counting():
            context.plan(environment, auto_apply=True, no_prompts=True, execution_time=self.now, **arguments)

    def run_until(self, day, environment="prod", **arguments):
        """Let time pass, with stock SQLMesh's scheduler running each day."""
        with self.stock() as context:
            while self.day < day:
                self.day += 1
                assert not context.run(environment, execution_time=self.now, **arguments).is_failure

    def change_sources(self, sql):
        self.source_changes.append(sql)
        self.sql(sql)

    def sql(self, query):
        with closing(duckdb.connect(self.database)) as connection:
            return connection.execute(query).fetchall()

    def tables(self, schema="w"):
        """What a reader sees: each model's columns, types and rows."""
        with closing(duckdb.connect(self.database)) as connection:
            names = connection.execute(
                "SELECT table_name FROM information_schema.tables WHERE table_schema = ?", [schema]
            )
            found = {}
            for (name,) in names.fetchall():
                rows = connection.sql(f'FROM "{schema}"."{name}"')
                found[name] = (
                    list(zip(rows.columns, map(str, rows.types), strict=True)),
                    Counter(map(repr, rows.fetchall())),
                )
            return found

    def from_scratch(self):
        scratch = Warehouse(
            self.root.parent / f"scratch{len(list(self.root.parent.iterdir()))}", self.template
        )
        scratch.day = self.day
        scratch.configure(self.extra_config)
        for change in self.source_changes:
            scratch.sql(change)
        scratch.build(self.files)
        return scratch.tables()

    def assert_right(self):
        """Production equals a build from scratch, and stock SQLMesh finds nothing left to plan."""
        assert self.tables() == self.from_scratch()
        with self.stock() as context:
            assert (
                not context.plan_builder("prod", execution_time=self.now, skip_tests=True).build().has_changes
            )

    @contextmanager
    def counting(self):
        evaluate, self.ran = SnapshotEvaluator.evaluate, Counter()

        def counted(evaluator, snapshot, **arguments):
            if snapshot.is_materialized and not snapshot.is_seed:
                start, end = map(to_timestamp, make_inclusive(arguments["start"], arguments["end"]))
                self.ran[snapshot.model.view_name] += (
                    round((end - start) / 86_400_000) if snapshot.is_incremental else 1
                )
            return evaluate(evaluator, snapshot, **arguments)

        with mock.patch.object(SnapshotEvaluator, "evaluate", counted):
            yield


def make_template(root):
    """A database with the sources and an empty SQLMesh state, which takes seconds to create."""
    warehouse = Warehouse(root, None)
    warehouse.sql(SOURCES)
    with warehouse.stock() as context:
        context.state_sync.get_environments()
    return warehouse.database


def entries(report):
    """A report's models, by their names without the schema."""
    return {entry.name.rpartition(".")[2]: entry for entry in report.models}


def actions(report):
    return {name: entry.action.value for name, entry in entries(report).items()}


def categories(report):
    return {name: entry.category.value for name, entry in entries(report).items()}
