import pytest

from planner.domain.errors import PlannerError
from planner.files.external_models import load_schema


def load(root, text, dialect="duckdb"):
    (root / "schema.yaml").write_text(text, encoding="utf-8")
    return {
        table.sql(): ", ".join(f"{name} {type.sql(dialect)}" for name, type in columns.items())
        for table, columns in load_schema(root / "schema.yaml", dialect).items()
    }


@pytest.mark.parametrize(
    ("dialect", "text", "expected"),
    [
        ("duckdb", "", {}),
        ("duckdb", "- name: Raw.Orders\n  description: x\n  columns:\n    ID: int\n    amount: decimal(9,2)", {'"raw"."orders"': "id INT, amount DECIMAL(9, 2)"}),
        ("duckdb", "- name: t\n  columns: {on: int, null: int, 2024: int, unit price: 'int[]'}", {'"t"': "on INT, null INT, 2024 INT, unit price INT[]"}),
        ("snowflake", """- name: 'db."raw".t'\n  columns: {id: int, '"low"': int}""", {'"DB"."raw"."T"': "ID INT, low INT"}),
        ("bigquery", "- name: '`my-project.raw.T`'\n  columns: {Id: int64}", {'"my-project"."raw"."T"': "id INT64"}),
        ("duckdb", "- name: t\n  dialect: snowflake\n  columns: {id: int}", {'"T"': "ID INT"}),
        ("duckdb", "- name: bare\n- name: t\n  columns: &c {a: int}\n- name: u\n  columns: *c", {'"t"': "a INT", '"u"': "a INT"}),
        ("duckdb", "- {name: t, gateway: dev, columns: {a: int}}\n- {name: t, columns: {b: int}}", {'"t"': "b INT"}),
        ("duckdb", "- {name: t, gateway: dev, columns: {a: int}}\n- {name: t, gateway: ci, columns: {a: int}}", {'"t"': "a INT"}),
    ],
)  # fmt: skip
def test_names_are_normalized_for_the_dialect_and_columns_keep_their_order(tmp_path, dialect, text, expected):
    assert load(tmp_path, text, dialect) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("orders:\n  id: int", ":1: a schema is a list of tables"),
        ("- orders", ":1: this must be a section"),
        ("- name: a\n- columns: {a: int}", ":2: `name` is missing"),
        ("- name: a b c", ":1: 'a b c' is not a table name"),
        ("- name: t\n  colums: {a: int}", ":2: `colums` is not a known key. Did you mean `columns`?"),
        ("- name: t\n  columns: [a]", ":2: `columns` must be a section"),
        ("- name: t\n  columns:\n    a:", ":3: `columns.a` must be text, but is empty"),
        ("- name: t\n  columns:\n    a: decimal(", ":3: the type of a, 'decimal(', cannot be read"),
        ("- name: t\n  columns:\n    a: int\n    A: int", ":4: t has the column a twice"),
        ("- name: t\n  dialect: duck", ":2: 'duck' is not a dialect"),
        ("- name: t\n- name: T", ":2: T is already listed on line 1"),
        ("- {name: t, gateway: a, columns: {a: int}}\n- {name: t, gateway: b, columns: {b: int}}", ":2: t has other columns"),
    ],
)  # fmt: skip
def test_a_fault_is_named_with_its_file_and_line(tmp_path, text, message):
    with pytest.raises(PlannerError) as caught:
        load(tmp_path, text)
    assert f"schema.yaml{message}" in str(caught.value)
