"""What `before_all` statements are found to define."""

import pytest
from sqlmesh.core.environment import EnvironmentStatements
from sqlmesh.utils.metaprogramming import Executable

from planner.mesh.unseen.before_all import definitions


def defined(statement, dialect="duckdb", **python):
    environment = {name: Executable(payload=code, name=name) for name, code in python.items()}
    group = EnvironmentStatements(before_all=[statement], after_all=[], python_env=environment)
    return definitions([group], dialect, "db")


@pytest.mark.parametrize(
    ("dialect", "statement", "names"),
    [
        ("duckdb", "create temp macro if not exists util.Tax(n) as n * 2", ["function util.tax"]),
        ("duckdb", "CREATE TYPE mood AS ENUM ('low')", ["name mood"]),
        ("duckdb", "INSERT OR REPLACE INTO db.src.rates VALUES (1)", ["table src.rates"]),
        ("duckdb", "UPDATE src.rates SET n = 2", ["table src.rates"]),
        ("duckdb", "SET GLOBAL TimeZone = 'Asia/Tokyo'", ["setting timezone"]),
        ("duckdb", "SET s3_secret_access_key = 'x'", []),
        ("duckdb", "CREATE SCHEMA IF NOT EXISTS src", []),
        ("duckdb", "ATTACH 'other.duckdb' AS other", []),
        (
            "postgres",
            "CREATE OR REPLACE FUNCTION tax(n INT) RETURNS INT AS $$ SELECT n * 2 $$ LANGUAGE sql",
            ["function tax"],
        ),
        ("postgres", "GRANT SELECT, UPDATE ON src.rates TO reader", []),
        ("postgres", "/* why */ COMMENT ON TABLE src.rates IS 'CREATE FUNCTION f'", []),
        ("postgres", "CALL prepare()", ["unknown statement"]),
        ("postgres", "SELECT set_config('timezone', 'UTC', false)", ["unknown statement"]),
        ("duckdb", "USE other", ["unknown statement"]),
        ("snowflake", "ALTER SESSION SET WEEK_START = 1", ["setting week_start"]),
        ("bigquery", "CREATE TABLE FUNCTION `my-p.util.top`(n INT64) AS SELECT n", ["function util.top"]),
    ],
)
def test_a_statement_defines_what_it_names(dialect, statement, names):
    assert list(defined(statement, dialect)) == names


def test_a_macro_with_effects_is_read_and_not_run(tmp_path):
    code = (
        f"def prepare(evaluator):\n    open({str(tmp_path / 'ran')!r}, 'w').close()\n"
        "    return 'CREATE OR REPLACE MACRO tax(n) AS n * 2'"
    )
    old, new = (defined("@prepare()", prepare=text) for text in (code, code.replace("* 2", "* 3")))
    assert old["function tax"].digest != new["function tax"].digest
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("call", "names"),
    [
        ("execute(f'CREATE MACRO {schema}.tax(n) AS 2')", ["function *.tax"]),
        ("execute('CREATE MACRO tax_' + name + '(n) AS 2')", ["function tax_*"]),
        ("execute('CREATE MACRO %s(n) AS 2' % name)", ["function *"]),
        ("execute(f'GRANT USAGE ON SCHEMA {schema} TO reader; SET threads = {n}')", []),
        ("execute(f'INSERT INTO {schema}.log VALUES (1)')", ["table *.log"]),
        ("execute(open('udfs.sql').read())", ["unknown statement"]),
        ("connection.create_function('tax', tax)", ["unknown statement"]),
    ],
)
def test_the_sql_in_a_python_macro_is_read_around_its_computed_parts(call, names):
    code = f"def prepare(evaluator):\n    evaluator.engine_adapter.{call}"
    assert list(defined("@prepare()", prepare=code)) == names


@pytest.mark.parametrize(
    ("template", "names"),
    [
        (
            "{% set sql %}CREATE SCHEMA {{ target.schema }};\nCREATE FUNCTION {{ target.schema }}.tax() AS 1"
            "{% endset %}{% do run_query(sql) %}",
            ["function *.tax"],
        ),
        ("{% do run_query('GRANT USAGE ON SCHEMA ' ~ s ~ ' TO x') %}{{ log('Set up ' ~ s) }}", []),
        ("INSERT INTO {{ ref('runs') }} VALUES ('{{ invocation_id }}')", ["table runs"]),
        ("{% do run_query(var('setup')) %}", ["unknown statement"]),
    ],
)
def test_the_sql_in_a_template_with_effects_is_read_around_its_computed_parts(template, names):
    assert list(defined(f"JINJA_STATEMENT_BEGIN;\n{template}\nJINJA_END;")) == names
