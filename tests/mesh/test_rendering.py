"""One rendering may stand for a query only when nothing in it can look at the run."""

import pytest
from sqlmesh.core import dialect
from sqlmesh.core.model import load_sql_based_model
from sqlmesh.utils.jinja import JinjaMacroRegistry, MacroExtractor
from sqlmesh.utils.metaprogramming import Executable, ExecutableKind

from planner.analysis.sql import display
from planner.mesh.convert.rendering import logic_of

HEADER = "MODEL (name w.a, kind INCREMENTAL_BY_TIME_RANGE (time_column day), dialect duckdb);\n"


def logic(text, body=None, imports=None, jinja=""):
    macros = JinjaMacroRegistry()
    macros.add_macros(MacroExtractor().extract(jinja))
    model = load_sql_based_model(dialect.parse(HEADER + text), jinja_macros=macros)
    environment = {}
    if body:
        environment["m"] = Executable(name="m", payload=f"def m(evaluator, x):\n    {body}")
    if imports:
        environment[imports] = Executable(kind=ExecutableKind.IMPORT, payload=f"import {imports}")
    return logic_of(model.copy(update={"python_env": {**model.python_env, **environment}}))


def jinja(query):
    return f"JINJA_QUERY_BEGIN;\n{query}\nJINJA_END;"


@pytest.mark.parametrize(
    ("text", "body", "condition"),
    [
        ("SELECT day FROM t WHERE day >= @start_date", None, "day >= @start_date"),
        ("SELECT day FROM t WHERE day <= @end_ds", None, "day <= @end_ds"),
        ("SELECT day FROM t WHERE day < @end_dt", None, "day < @end_dt"),
        (
            "SELECT day FROM t WHERE n > @start_millis AND h = @end_hour",
            None,
            "n > @start_millis AND h = @end_hour",
        ),
        ("SELECT day FROM t WHERE day > @latest_ds", None, "day > @execution_ds"),
        ("@DEF(since, @start_date);\nSELECT day FROM t WHERE day >= @since", None, "day >= @start_date"),
        ("SELECT day FROM t WHERE @IF(1 = 1, day >= @start_date, TRUE)", None, "day >= @start_date"),
        (jinja("SELECT day FROM t WHERE day >= '{{ start_ds }}'"), None, "day >= @start_ds"),
        ("SELECT day FROM t WHERE @m(n)", "return x > 2 if x.name == 'n' else x", "n > 2"),
        (
            "SELECT day FROM t WHERE @m(day)",
            "return x.between(evaluator.locals['start_date'], evaluator.locals['end_date'])",
            "day BETWEEN @start_date AND @end_date",
        ),
        ("SELECT day FROM t WHERE day >= @m(@start_date)", "return x", "day >= @start_date"),
    ],
)
def test_times_stay_open(text, body, condition):
    found = logic(text, body)
    assert found.obstacle is None
    assert display(found.written.args["where"].this, "duckdb") == condition


@pytest.mark.parametrize(
    ("text", "more", "named"),
    [
        ("SELECT day FROM t WHERE @IF(@start_ds > '2025', a, b)", {}, "@if"),
        ("@DEF(since, @start_ds);\nSELECT day FROM t WHERE @IF(@since > '2025', a, b)", {}, "@if"),
        ("SELECT day, @EVAL(@start_millis // 1000) AS n FROM t", {}, "@eval"),
        ("SELECT day, @runtime_stage AS stage FROM t", {}, "@runtime_stage"),
        (
            "SELECT day FROM t WHERE @m(a)",
            {"body": "return x if evaluator.locals.get('start_ds') else x"},
            "@m",
        ),
        ("SELECT day FROM t WHERE @m(a)", {"body": "return x.eq(evaluator.locals['start_ds'][:4])"}, "@m"),
        (
            "SELECT day FROM t WHERE @m(a)",
            {"body": "return x.eq(evaluator.locals['start_millis'] - 1)"},
            "@m",
        ),
        (
            "SELECT day FROM t WHERE @m(a)",
            {"body": "e = evaluator; return x if e.runtime_stage else x"},
            "@m",
        ),
        (
            "SELECT day FROM t WHERE @m(a)",
            {"body": "return x if random.random() < 2 else None", "imports": "random"},
            "@m",
        ),
        ("SELECT day FROM t WHERE @m(a)", {"body": "return x if open else None"}, "@m"),
        ("SELECT day FROM t WHERE day > @m(@start_ds)", {"body": "return x if x.name > '2025' else x"}, "@m"),
        (jinja("SELECT day FROM t {% if start_ds > '2025' %}WHERE a{% endif %}"), {}, "Jinja"),
        (jinja("SELECT day, '{{ start_ds[:4] }}' AS year FROM t"), {}, "Jinja"),
        (
            jinja("SELECT day, '{{ first()[:4] }}' AS year FROM t"),
            {"jinja": "{% macro first() %}{{ start_ds }}{% endmacro %}"},
            "Jinja",
        ),
        (jinja("SELECT day, '{{ runtime_stage }}' AS stage FROM t"), {}, "runtime_stage"),
        ("SELECT day FROM t WHERE DATE_TRUNC('month', day) <> @start_date", {}, "DATE_TRUNC"),
    ],
)
def test_what_can_look_at_the_run_is_named(text, more, named):
    assert named in logic(text, **more).obstacle


def test_a_condition_on_the_run_is_not_folded_away():
    found = logic("SELECT 1 AS day WHERE @end_date >= DATE '2024-01-01'")
    assert "@end_date" in display(found.query, "duckdb")
