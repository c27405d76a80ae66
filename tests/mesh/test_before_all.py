"""What `before_all` statements are found to define."""

import pytest
from sqlmesh.core.environment import EnvironmentStatements
from sqlmesh.utils.metaprogramming import Executable

from planner.mesh.before_all import definitions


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
