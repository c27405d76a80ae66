import pytest
from sqlglot import exp

from planner.contracts.rules.columns import compare_columns
from planner.domain.contract import Contract, ContractColumn, Version


def compared(columns, dialect="duckdb", **actual):
    types = {name: text and exp.DataType.build(text, dialect=dialect) for name, text in actual.items()}
    return compare_columns(Contract("sales", Version(1), "w.sales", tuple(columns)), types, dialect)


@pytest.mark.parametrize(
    ("dialect", "promised", "actual", "is_same"),
    [
        ("duckdb", "int", "INTEGER", True),
        ("duckdb", "int4", "INT", True),
        ("duckdb", "INT", "BIGINT", False),
        ("duckdb", "string", "VARCHAR(9)", True),
        ("duckdb", "numeric(12,2)", "DECIMAL(12, 2)", True),
        ("duckdb", "DECIMAL", "DECIMAL(18, 3)", True),
        ("duckdb", "DECIMAL(12, 2)", "DECIMAL(12, 3)", False),
        ("duckdb", "DECIMAL(12, 2)", "DECIMAL(18, 2)", False),
        ("duckdb", "datetime", "TIMESTAMP", True),
        ("duckdb", "TIMESTAMP", "TIMESTAMPTZ", False),
        ("duckdb", "FLOAT", "DOUBLE", False),
        ("duckdb", "STRUCT(a integer, b string[])", 'STRUCT("a" INT, b VARCHAR[])', True),
        ("duckdb", "INT[]", "BIGINT[]", False),
        ("postgres", "float", "double precision", True),
        ("postgres", "character varying(9)", "VARCHAR(9)", True),
        ("postgres", "VARCHAR(9)", "VARCHAR(10)", False),
        ("postgres", "numeric(9)", "DECIMAL(9, 0)", True),
        ("snowflake", "INT", "NUMBER(38, 0)", True),
        ("bigquery", "INTEGER", "INT64", True),
        ("spark", "long", "BIGINT", True),
    ],
)
def test_types_compare_by_their_meaning_in_the_dialect(dialect, promised, actual, is_same):
    found = compared(
        [ContractColumn("a", promised)], dialect, **{"A" if dialect == "snowflake" else "a": actual}
    )
    assert [finding.rule for finding in found] == ([] if is_same else ["column-retyped"])


def test_each_missing_extra_or_retyped_column_is_named_with_its_types_and_order_is_free():
    promised = [
        ContractColumn("ID", "INT"),
        ContractColumn("amount", "DECIMAL(9, 2)"),
        ContractColumn("day", "DATE"),
        ContractColumn("open", "INT"),
    ]
    found = compared(promised, open=None, day="TEXT", amount_usd="DOUBLE", id="INT")
    assert [(finding.id, finding.old, finding.new) for finding in found] == [
        ("column-missing:sales.amount", "DECIMAL(9, 2)", None),
        ("column-retyped:sales.day", "DATE", "TEXT"),
        ("column-extra:sales.amount_usd", None, "DOUBLE"),
    ]
    assert "has amount_usd (DOUBLE) instead" in found[0].message


def test_a_logical_type_alone_admits_its_family_and_a_mistyped_type_is_named():
    columns = [
        ContractColumn("a", logical_type="number"),
        ContractColumn("b", logical_type="integer"),
        ContractColumn("c", "DECIMAL(9"),
    ]
    found = compared(columns, a="INT", b="DOUBLE", c="INT")
    assert [finding.id for finding in found] == ["column-retyped:sales.b", "type-unknown:sales.c"]
