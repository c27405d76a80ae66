"""What only a real project has: seeds, external and Python models, macros, variables and statements."""

import pytest

from tests.warehouse import EXTERNAL, actions, categories, daily, entries, full, model, view

SEED = "MODEL (name w.$NAME, kind SEED (path '../seeds/rates.csv'));"
PYTHON = """
from sqlmesh import model

@model("w.counted", kind="FULL", columns={{"n": "int"}}, depends_on=["w.sales"])
def execute(context, **kwargs):
    return context.fetchdf(f"SELECT {} AS n FROM {{context.resolve_table('w.sales')}}")
"""


def changes(report, name):
    return [(column.name, column.change.value, column.rule) for column in entries(report)[name].columns]


@pytest.mark.parametrize(
    ("rows", "category", "columns", "ran"),
    [
        (
            "id,label,rate\n1,low,5\n2,top,9\n",
            "column_level",
            [("label", "modified", "seed-column-changed")],
            {"labels": 1},
        ),
        (
            "id,label,rate,note\n1,low,5,a\n2,high,9,b\n",
            "non_breaking",
            [("note", "added", "column-added")],
            {},
        ),
        ("id,label,rate\n1,low,5\n2,high,9\n3,odd,0\n", "breaking", None, {"labels": 1, "total": 1}),
    ],
)
def test_a_seed_is_classified_by_column(warehouse, rows, category, columns, ran):
    warehouse.build(
        {"seeds/rates.csv": "id,label,rate\n1,low,5\n2,high,9\n"},
        rates=SEED,
        labels=full("SELECT id, label FROM w.rates"),
        total=full("SELECT SUM(rate) AS rate FROM w.rates"),
    )
    warehouse.write({"seeds/rates.csv": rows})
    report = warehouse.apply()
    assert categories(report)["rates"] == category
    assert columns is None or changes(report, "rates") == columns
    assert warehouse.ran == ran
    warehouse.assert_right()


def test_a_retyped_source_column_reaches_only_its_readers(warehouse):
    warehouse.build(ids=full("SELECT id FROM src.sales"), units=full("SELECT units FROM src.sales"))
    warehouse.change_sources("ALTER TABLE src.sales ALTER units TYPE BIGINT")
    warehouse.write({"external_models.yaml": EXTERNAL.replace("units: INT", "units: BIGINT")})
    report = warehouse.apply()
    assert changes(report, "sales") == [("units", "retyped", "type-widened")]
    assert warehouse.ran == {"units": 1}
    warehouse.assert_right()


def test_a_python_model_reads_everything_and_is_named_as_not_understood(warehouse):
    warehouse.build(
        {"models/counted.py": PYTHON.format("COUNT(*)")}, sales=full("SELECT id, units FROM src.sales")
    )
    warehouse.write(sales=full("SELECT id, units FROM src.sales AS s"))
    assert actions(warehouse.apply())["counted"] == "reuse"
    warehouse.write(sales=full("SELECT id, units, day FROM src.sales"))
    counted = entries(warehouse.apply())["counted"]
    assert (counted.action, counted.not_understood) == ("rebuild", "Python code")
    warehouse.write({"models/counted.py": PYTHON.format("MAX(id)")})
    assert "python-changed" in [finding.rule for finding in entries(warehouse.apply())["counted"].findings]
    warehouse.assert_right()


def test_a_macro_that_sqlmesh_calls_metadata_still_rebuilds(warehouse):
    macro = "from sqlmesh import macro\n\n@macro(metadata_only=True)\ndef scaled(evaluator, x):\n    return x * {}\n"
    warehouse.build(
        {"macros/scaled.py": macro.format(2)},
        sales=daily("SELECT id, day, @scaled(units) AS units FROM src.sales WHERE $BATCH"),
        shown=view("SELECT * FROM w.sales"),
        total=full("SELECT SUM(units) AS units FROM w.shown"),
    )
    before = warehouse.tables()
    warehouse.write({"macros/scaled.py": macro.format(30)})
    report = warehouse.apply("dev")
    assert entries(report)["sales"].stock_misses
    assert warehouse.tables() == before
    warehouse.apply()
    warehouse.assert_right()


def test_a_variable_reaches_the_column_that_it_feeds_and_its_value_no_report(warehouse):
    warehouse.configure("variables: {pepper: first-secret}")
    warehouse.build(
        sales=full("SELECT id, MD5(method || @pepper) AS token FROM src.sales"),
        ids=full("SELECT id FROM w.sales"),
    )
    warehouse.configure("variables: {pepper: second-secret}")
    warehouse.write(ids=full("SELECT id FROM w.sales"))
    report = warehouse.apply()
    assert categories(report) == {"sales": "column_level", "ids": "unaffected"}
    assert "-secret" not in report.model_dump_json()
    warehouse.assert_right()


@pytest.mark.parametrize(
    ("edited", "category", "action", "rule"),
    [
        (daily("$QUERY", "cron '5 0 * * *'"), "metadata", "reuse", "schedule-changed"),
        (daily("$QUERY", "grain id"), "metadata", "reuse", "grain-changed"),
        (daily("$QUERY", "partitioned_by (day, id)"), "metadata", "rebuild", "layout-changed"),
        (model("INCREMENTAL_BY_UNIQUE_KEY (unique_key id)", "$QUERY"), "breaking", "rebuild", "kind-changed"),
        (daily("$QUERY;\nDELETE FROM @this_model WHERE id = 3;"), "breaking", "rebuild", "statement-changed"),
    ],
    ids=["cron", "grain", "partitioning", "kind", "statement"],
)
def test_the_model_block_and_statements_are_classified(warehouse, edited, category, action, rule):
    query = "SELECT id, day FROM src.sales WHERE day BETWEEN @start_date AND @end_date"
    warehouse.build(sales=daily(query), total=full("SELECT COUNT(*) AS n FROM w.sales"))
    warehouse.write(sales=edited.replace("$QUERY", query))
    sales = entries(warehouse.apply())["sales"]
    assert (sales.category, sales.action, sales.findings[0].rule) == (category, action, rule)
    warehouse.assert_right()
