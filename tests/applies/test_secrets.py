import json
import logging
import re
import traceback

import pytest
from sqlmesh.core.config import Config

from planner.cli.markdown import markdown
from planner.documents.releases import Approval
from planner.domain.errors import PlannerError, RefusedError
from planner.domain.request import Location
from planner.domain.secrets import SECRETS
from planner.html_report import html
from planner.mesh.project.secret_sources import note_configs
from planner.rollback.command import rollback
from tests.repository import Repo
from tests.warehouse import full

MACROS = """
import os
from sqlglot import exp
from sqlmesh import macro

MIX = "v1:" + os.environ["FROM_MACRO"]

@macro()
def mix(evaluator):
    return exp.Literal.string(MIX)

@macro()
def late(evaluator):
    return exp.Literal.string(os.environ["FROM_" + "RUN"])
"""
CONFIG = """
variables: {mixer: "{{ env_var('FROM_FILE') }}", written: heron-written, place: "{{ env_var('PLACE') }}"}
before_all:
  - CREATE OR REPLACE TABLE src.seen AS SELECT '{{ env_var("FROM_YAML") }}' AS a, @mixer AS b, 'first' AS c
  - SELECT CONCAT(@mix(), @written, @overridden) AS a
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    def rotate(suffix):
        for name in ("FROM_MACRO", "FROM_RUN", "FROM_YAML", "FROM_FILE", "SQLMESH__VARIABLES__OVERRIDDEN"):
            monkeypatch.setenv(name, f"heron-{name[-4:].lower()}-{suffix}")
        # Each command is a process of its own, which knows nothing of earlier values.
        SECRETS.clear()

    monkeypatch.setenv("PLACE", "shops_north")
    rotate("old")
    yield rotate
    SECRETS.clear()


def hashed(expression):
    return full(f"SELECT id, {expression} AS h FROM src.shops")


def records(warehouse):
    names = warehouse.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'sqlmesh_planner'")
    return str([warehouse.sql(f"FROM sqlmesh_planner.{name}") for (name,) in names])


def roll_back(warehouse, **arguments):
    return rollback(
        Location((warehouse.root,)), execution_time=warehouse.now, approve=lambda _: Approval(), **arguments
    )


def test_no_report_record_or_error_holds_a_secret_or_its_old_value(warehouse, environment, caplog):
    warehouse.configure(CONFIG)
    warehouse.write({"macros/mix.py": MACROS}, shops_north=hashed("MD5(name || @mix())"))
    warehouse.apply(reason="With heron-written")
    environment("new")
    warehouse.write(shops_north=hashed("SHA256(name || @mix())"))
    saved = warehouse.root / "plan.json"
    report = warehouse.plan(save=saved, reason="Away from heron-acro-new", lineage=True)
    shown = [report.model_dump_json(), markdown(report), html(report), saved.read_text()]
    assert "SHA256" in shown[0] and "***" in shown[0] and "w.shops_north" in shown[1]

    warehouse.write(shops_north=hashed("CAST(name || @mixer || @late() AS INT)"))
    with caplog.at_level(logging.INFO), pytest.raises(PlannerError, match=r"w\.shops_north failed") as raised:
        warehouse.apply(progress=shown.append)
    shown += [*traceback.format_exception(raised.value), caplog.text, records(warehouse)]
    assert "Could not convert string 'Quay******'" in str(raised.value)
    assert not re.findall(r".{,60}heron-.{,20}", "\n".join(shown))


def test_a_rollback_runs_the_old_statements_with_todays_secrets(warehouse, environment, monkeypatch):
    warehouse.configure(CONFIG)
    warehouse.build({"macros/mix.py": MACROS}, a=hashed("1"))
    # The planner records stock SQLMesh's release only now, when the values in it are no longer set.
    environment("new")
    warehouse.configure(CONFIG.replace("before_all:", "before_all:\n  - DROP TABLE src.seen"))
    warehouse.write(a=hashed("2"))
    warehouse.apply()
    assert "heron-" not in records(warehouse)

    environment("newest")
    warehouse.configure(CONFIG.replace("first", "second"))
    monkeypatch.delenv("FROM_YAML")
    with pytest.raises(RefusedError, match="needs the environment variable FROM_YAML, which is not set"):
        roll_back(warehouse)
    assert warehouse.sql("SELECT DISTINCT h FROM w.a") == [(2,)]

    environment("newest")
    told = []
    report = roll_back(warehouse, progress=told.append)
    assert warehouse.sql("FROM src.seen") == [("heron-yaml-newest", "heron-file-newest", "first")]
    assert warehouse.sql("SELECT DISTINCT h FROM w.a") == [(1,)]
    assert any("today's value of the environment variable FROM_YAML" in each for each in told)
    assert "heron-" not in records(warehouse) + report.model_dump_json()


def test_a_secret_in_the_defaults_of_models_is_not_shown_once_rotated(warehouse, environment):
    config = warehouse.root / "config.yaml"
    statement = """post_statements: ["DELETE FROM src.shops WHERE name = '{{ env_var('FROM_YAML') }}'"]"""
    config.write_text(config.read_text().replace("dialect: duckdb,", f"dialect: duckdb, {statement},"))
    warehouse.build(a=hashed("1"))
    environment("new")
    warehouse.write()
    shown = warehouse.plan().model_dump_json()
    assert "DELETE FROM" in shown and "heron-" not in shown


def test_statements_that_look_alike_each_keep_their_own_secret(warehouse, environment):
    statements = "".join(
        f"""  - INSERT INTO src.shops (name) VALUES ('{{{{ env_var("{name}") }}}}')\n"""
        for name in ("FROM_YAML", "FROM_FILE")
    )
    warehouse.configure(f"after_all:\n{statements}")
    warehouse.build(a=hashed("1"))
    environment("new")
    warehouse.write(a=hashed("2"))
    warehouse.apply()
    warehouse.sql("DELETE FROM src.shops WHERE id IS NULL")
    roll_back(warehouse)
    assert warehouse.sql("SELECT name FROM src.shops WHERE id IS NULL") == [
        ("heron-yaml-new",),
        ("heron-file-new",),
    ]
    assert "heron-" not in records(warehouse)


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE SECRET (TYPE http, EXTRA_HTTP_HEADERS MAP {'x-api-key': 'blue-heron'})",
        "CREATE SECRET (TYPE http, EXTRA_HTTP_HEADERS MAP {'Authorization': 'Bearer blue-heron'})",
        "SET api_key = $tag$blue'heron$tag$",
        'ALTER USER etl IDENTIFIED BY "blueheron77"',
        "ALTER ROLE etl /* Ana's */ PASSWORD E'heron'",
        "DO $$ BEGIN ALTER ROLE etl PASSWORD 'heron'; END $$",
        "SELECT 1 -- was PASSWORD 'heron'",
        "SELECT set_config('app.api_key', 'blueheron77', false)",
        "SET fs.s3a.secret.key = blueheron77",
        "ATTACH 'postgres://ana:blue-heron@db/shop'",
        "ATTACH 'host=db password=''blue heron'' port=1'",
        "CALL notify('https://chat.example/T01/Zq7heron91xKw')",
    ],
)
def test_a_secret_is_found_however_a_statement_spells_it(statement):
    note_configs([Config(before_all=[statement])])
    assert "heron" not in SECRETS.redacted(statement)


def test_the_other_values_of_a_statement_stay_readable():
    statement = """
        INSERT INTO log SELECT 'release_2025a', {'kind': 'north_east'} FROM a JOIN b ON order_key = b.order_key
        WHERE name IN ('api_key', 'customer_id') AND password = "other" AND f = 's3://lake/2025/raw.csv'
    """
    note_configs([Config(before_all=[statement])])
    assert SECRETS.redacted(statement) == statement


def test_a_rollback_fills_in_the_secrets_that_statements_spell_out(warehouse, environment):
    config = """
before_all:
  - >-
    CREATE OR REPLACE TABLE src.seen AS SELECT {'x-api-key': $$heron-typed-old$$}['x-api-key'] AS a,
    {'Authorization': 'Bearer {{ env_var("FROM_YAML") }}'}['Authorization'] AS b, 'Zq7heron91xKw' AS c, 1 AS d
"""
    warehouse.configure(config)
    warehouse.write(a=hashed("1"))
    warehouse.apply()
    environment("new")
    config = config.replace("typed-old", "typed-new").replace("1 AS d", "2 AS d")
    warehouse.configure(config)
    warehouse.write(a=hashed("2"))
    warehouse.apply()

    warehouse.configure(config.replace("Zq7", "Yp6"))
    with pytest.raises(RefusedError, match="needs the statement's setting with the hash"):
        roll_back(warehouse)
    warehouse.configure(config.replace("Authorization", "Other"))
    roll_back(warehouse)
    assert warehouse.sql("FROM src.seen") == [
        ("heron-typed-new", "Bearer heron-yaml-new", "Zq7heron91xKw", 1)
    ]
    assert "heron" not in records(warehouse)


def test_a_column_that_is_named_after_a_key_is_built_and_not_shown(warehouse):
    warehouse.configure("variables: {api_key: Zq7heron91xKw}")
    warehouse.build(a=full("SELECT id FROM src.shops"))
    warehouse.write(a=full("SELECT id, @api_key FROM src.shops"))
    shown = warehouse.plan(lineage=True).model_dump_json() + warehouse.apply().model_dump_json()
    assert "heron" not in shown + records(warehouse)
    assert warehouse.sql("SELECT DISTINCT zq7heron91xkw FROM w.a") == [("Zq7heron91xKw",)]


def test_a_plan_against_a_commit_hides_the_values_of_both_versions(warehouse, run):
    warehouse.write({"macros/mix.py": MACROS, ".gitignore": "*.duckdb\n"}, a=hashed("@mix() || 'kept'"))
    Repo(warehouse.root).commit()
    warehouse.write(a=hashed("'kept' || @mix()"))
    status, output, errors = run("plan", "--against", "HEAD", "-p", warehouse.root, "--format", "json")
    finding = next(each for each in json.loads(output)["models"][0]["findings"] if each["column"] == "h")
    assert (status, "heron-" in output + errors, finding["new"]) == (0, False, "'kept' || '***'")


def test_a_config_that_does_not_load_is_not_quoted_by_a_traceback(warehouse):
    (warehouse.root / "config.yaml").write_text("gateways: {a: {connection: {password: heron-typed}")
    with pytest.raises(PlannerError, match="not valid YAML") as raised:
        warehouse.plan()
    assert "heron-" not in "".join(traceback.format_exception(raised.value))
