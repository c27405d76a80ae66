import random

import pytest

from planner.analysis.changes.locate import file_of, sql_file
from planner.domain.model import Kind, Model

MODEL = """\
/* amount; SELECT amount FROM nowhere */
MODEL (
  name shop.orders,
  description 'where (amount); it''s the owner',
  kind INCREMENTAL_BY_TIME_RANGE (
    time_column ds,
    lookback 2
  ),
  grain id,
  owner sales,
  audits (
    not_null(columns := (id)),
    not_null(columns := (
      amount)),
    positive
  )
);
@DEF(rate, 19);
CREATE TEMP MACRO fee(x) AS x + 1;
WITH priced AS (
  SELECT
    id, -- the amount's key
    qty * price AS amount,
    EXTRACT(year FROM ds) AS "Year",
    COUNT(*) FILTER (WHERE qty > 1) OVER (ORDER BY ds) AS n
  FROM raw.orders
  WHERE ds BETWEEN @start_date AND @end_date
    AND status IS DISTINCT FROM 'void'
), other (id, tier) AS MATERIALIZED (
  SELECT id, tier FROM raw.customers
  WHERE tier > @rate
)
SELECT DISTINCT ON (p.id)
  p.id::INT,
  p.amount,
  CAST(o.tier AS TEXT),
  @cents(p.amount) cents
FROM priced AS p
LEFT JOIN other AS o
  ON o.id = p.id
WHERE p.amount > 0;
CREATE INDEX i ON shop.orders (
  amount);
AUDIT (name positive);
SELECT * FROM @this_model
WHERE amount < 0;
"""

JINJA = """\
MODEL (name shop.orders);
JINJA_QUERY_BEGIN;
{# don't SELECT qty #}
SELECT
  {% for name in ['a', 'b'] %}
  {{ name }},
  {% endfor %}
  {{ cents('price') }} AS price,
  qty
FROM raw.orders
WHERE qty > {{ var('least') }};
JINJA_END;
"""

PYTHON = """\
from sqlmesh import model

# total: the sum of qty
@model(
    "shop.totals",
    cron="@daily",
    columns={
        "total": "int",
    },
    audits=[("not_null", {"columns": []})],
)
def execute(context, **kwargs):
    return context.fetchdf("SELECT SUM(qty) AS total FROM shop.orders")
"""

EXTERNAL = """\
- name: raw.customers
  columns:
    id: INT
- name: '"db"."raw"."orders"'
  columns:
    id: INT
"""


@pytest.mark.parametrize("spelling", [MODEL, "\ufeff" + MODEL.replace("\n", "\r\n")], ids=["lf", "bom-crlf"])
@pytest.mark.parametrize(
    ("lookup", "arguments", "line"),
    [
        ("start", (), 2),
        ("body", (), 20),
        ("column", ("amount",), 35),
        ("column", ("amount", "qty * price", "priced"), 23),
        ("column", ("year",), 24),
        ("column", ("id",), 34),
        ("column", ("tier",), 36),
        ("column", ("cents",), 37),
        ("column", ("nothing",), None),
        ("read", ("price",), 23),
        ("read", ("amount",), 35),
        ("read", ("tier", ["o"]), 36),
        ("read", ("void",), None),
        ("clause", (["where"], "WHERE p.amount > 0"), 41),
        ("clause", (["where"], "WHERE tier > 19", "other"), 31),
        ("clause", (["where"], "", "priced", "status IS DISTINCT FROM 'void'"), 28),
        ("clause", (["where"], "", "priced", "ds BETWEEN @start_date AND @end_date"), 27),
        ("clause", (["from"], "raw.orders", "priced"), 26),
        ("clause", (["join"],), 39),
        ("clause", (["order"],), None),
        ("setting", ("owner",), 10),
        ("setting", ("lookback",), 7),
        ("setting", ("grains",), 9),
        ("setting", ("cron",), None),
        ("audit", ("not_null", "columns := (id)"), 12),
        ("audit", ("not_null", "amount"), 14),
        ("audit", ("positive",), 15),
        ("audit", ("unique_values",), None),
        ("statement", ("CREATE TEMPORARY MACRO fee(x) AS x + 1",), 19),
        ("statement", ("CREATE INDEX i ON shop.orders(amount)", "amount"), 43),
        ("statement", ("VACUUM",), None),
        ("mention", ("cents",), 37),
        ("mention", ("rate",), 31),
    ],
)
def test_lines_are_found_in_a_model_file(spelling, lookup, arguments, line):
    assert getattr(sql_file(spelling, "duckdb"), lookup)(*arguments) == line


@pytest.mark.parametrize(
    ("text", "path", "name", "lookup", "arguments", "line"),
    [
        (JINJA, "a.sql", "shop.orders", "column", ("price",), 8),
        (JINJA, "a.sql", "shop.orders", "column", ("qty",), 9),
        (JINJA, "a.sql", "shop.orders", "clause", (["where"],), 11),
        (JINJA, "a.sql", "shop.orders", "mention", ("least",), 11),
        (PYTHON, "a.py", "shop.totals", "start", (), 5),
        (PYTHON, "a.py", "shop.totals", "body", (), 12),
        (PYTHON, "a.py", "shop.totals", "column", ("total",), 8),
        (PYTHON, "a.py", "shop.totals", "read", ("qty",), 13),
        (PYTHON, "a.py", "shop.totals", "setting", ("cron",), 6),
        (PYTHON, "a.py", "shop.totals", "audit", ("not_null",), 10),
        (PYTHON, "a.py", "shop.totals", "clause", (["where"],), None),
        (EXTERNAL, "external_models.yaml", "raw.orders", "column", ("id",), 6),
        (None, None, "shop.orders", "column", ("id",), None),
    ],
)
def test_lines_are_found_in_other_kinds_of_file(text, path, name, lookup, arguments, line):
    model = Model("key", name, path=path, load_text=lambda: text)
    assert getattr(file_of(model), lookup)(*arguments) == line


@pytest.mark.parametrize(
    ("dialect", "text", "line"),
    [
        ("duckdb", "SELECT '\\' AS a,\n1 AS x", 2),
        ("bigquery", "SELECT 'it\\'s\n' AS a, # don't\n1 AS `x`", 3),
        ("tsql", "SELECT a,\n1 AS [x]", 2),
        ("duckdb", "SELECT a,\nx: 1", 2),
        ("duckdb", "SELECT a,\n* REPLACE (1 AS x) FROM t", 2),
        ("bigquery", "SELECT * EXCEPT (a),\n1 AS x FROM t", 2),
        ("duckdb", "SELECT a,\nt.* FROM t", 2),
        ("duckdb", "FROM t\nSELECT [1, 2] AS a,\n{'k': 1, 'l': 2} AS x", 3),
        ("snowflake, normalization_strategy=lowercase", "SELECT $$ ' $$ AS a, // '\n1 AS X", 2),
    ],
)
def test_each_dialect_is_read_by_its_own_rules(dialect, text, line):
    assert sql_file(text, dialect).column("x") == line


def test_an_audit_is_found_among_the_others_of_its_file():
    text = "AUDIT (name a);\nSELECT qty FROM t;\nAUDIT (\n  name b, standalone true);\nSELECT 1\nFROM t WHERE qty < 0;"
    audit = Model("b", "b", Kind.AUDIT, path="audits/all.sql", load_text=lambda: text)
    assert (file_of(audit).start(), file_of(audit).body(), file_of(audit).read("qty")) == (3, 5, 6)
    assert sql_file(MODEL, audit="positive").read("amount") == 46
    assert sql_file(text, audit="c").read("qty") is None


def test_a_mangled_file_gives_a_line_of_that_file_or_none():
    chance, words = random.Random(7), MODEL.split(" ")
    for _ in range(300):
        text = " ".join(word for word in words[: chance.randrange(len(words))] if chance.random() < 0.8)
        file = sql_file(text, "duckdb")
        lines = [file.column("amount", "a"), file.read("id"), file.clause(["where", "select"], "a", part="a")]
        lines += [
            file.setting("kind"),
            file.audit("not_null", "id"),
            file.statement("x"),
            file.declaration("id"),
        ]
        assert all(line is None or 1 <= line <= text.count("\n") + 1 for line in lines)
