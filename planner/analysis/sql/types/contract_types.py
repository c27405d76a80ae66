"""Parses the column types of a contract, and compares them by what they mean in a dialect."""

from __future__ import annotations

from typing import Final

from sqlglot import ErrorLevel, exp, parse_one
from sqlglot.errors import SqlglotError

from planner.analysis.sql.types.datatypes import holds, type_of

_T = exp.DType
# Names that an engine takes for one type, beyond those that sqlglot already writes alike.
_ALIKE: Final = {
    "snowflake": {
        **dict.fromkeys(("TINYINT", "SMALLINT", "INT", "BIGINT", "DECIMAL"), "DECIMAL(38, 0)"),
        **dict.fromkeys(("TEXT", "VARCHAR(16777216)"), "VARCHAR"),
        **dict.fromkeys(("DATETIME", "TIMESTAMP", "TIMESTAMPNTZ(9)"), "TIMESTAMPNTZ"),
        "FLOAT": "DOUBLE",
    },
    "postgres": {"TIMESTAMP(6)": "TIMESTAMP", "TIMESTAMPTZ(6)": "TIMESTAMPTZ", "CHAR": "CHAR(1)"},
    "redshift": {"DECIMAL": "DECIMAL(18, 0)", "TEXT": "VARCHAR(256)", "VARCHAR": "VARCHAR(256)"},
    "trino": {"DECIMAL": "DECIMAL(38, 0)", "TIMESTAMP": "TIMESTAMP(3)"},
    **{name: {"DECIMAL": "DECIMAL(10, 0)"} for name in ("spark", "databricks", "mysql")},
}
_FAMILIES: Final = {
    "boolean": {_T.BOOLEAN, _T.BIT},
    "integer": exp.DataType.INTEGER_TYPES,
    "number": exp.DataType.NUMERIC_TYPES,
    "date": {_T.DATE, _T.DATE32},
    "time": {_T.TIME, _T.TIMETZ},
    "timestamp": exp.DataType.TEMPORAL_TYPES - {_T.DATE, _T.DATE32, _T.TIME, _T.TIMETZ},
    "string": {*exp.DataType.TEXT_TYPES, _T.BPCHAR, _T.UUID, _T.ENUM, _T.BINARY, _T.VARBINARY, _T.BLOB},
    "array": {_T.ARRAY, _T.LIST, _T.VECTOR},
    "object": {_T.STRUCT, _T.OBJECT, _T.MAP, _T.JSON, _T.JSONB, _T.VARIANT, _T.SUPER},
}
# Release 3.0 of the standard calls every time a date.
_ALSO: Final = {
    "number": ("integer",),
    "date": ("timestamp", "time"),
    "map": ("object",),
    "vector": ("array",),
}


def parse_type(text: str, dialect: str) -> exp.DataType | None:
    """The type that the text names, or None if the dialect has no such type."""
    try:
        found = parse_one(text, dialect=dialect or None, into=exp.DataType)
    except (SqlglotError, RecursionError):
        return None
    return found if isinstance(found, exp.DataType) else None


def shown(type_: exp.DataType, dialect: str) -> str:
    return type_.sql(dialect=dialect or None, comments=False, unsupported_level=ErrorLevel.IGNORE)


def is_same(a: exp.DataType, b: exp.DataType, dialect: str) -> bool:
    first, second = (shown(_canonical(type_, dialect), dialect) for type_ in (a, b))
    return first.casefold() == second.casefold()


def is_safe_widening(old: exp.DataType, new: exp.DataType, dialect: str) -> bool:
    """Whether `new` holds every value of `old`, and readers still get the same sort of value."""
    if old.is_type(*exp.DataType.TEXT_TYPES) and new.is_type(*exp.DataType.TEXT_TYPES):
        return old.this not in (_T.CHAR, _T.NCHAR, _T.BPCHAR) and length_of(old) <= length_of(new)
    if old.this == new.this == _T.ARRAY and old.expressions and new.expressions:
        return is_safe_widening(old.expressions[0], new.expressions[0], dialect)
    before, after = (type_of(_canonical(type_, dialect), dialect) for type_ in (old, new))
    if before is None or after is None or logical_type(old) != logical_type(new):
        return False
    is_unlimited = dialect == "postgres" and before.name == after.name == "DECIMAL" and not after.sizes
    return is_unlimited or holds(before, after, dialect)


def length_of(type_: exp.DataType) -> float:
    """The length limit of a text type, or infinity if it has none."""
    size = type_.expressions[0].name if type_.is_type(*exp.DataType.TEXT_TYPES) and type_.expressions else ""
    return int(size) if size.isdecimal() else float("inf")


def logical_type(type_: exp.DataType) -> str | None:
    """The standard's word for it."""
    return next((name for name, members in _FAMILIES.items() if type_.this in members), None)


def fits(logical: str, type_: exp.DataType) -> bool:
    """True too for a type that the standard has no word for."""
    is_whole = type_.this == _T.DECIMAL and [size.name for size in type_.expressions[1:]] in ([], ["0"])
    if logical == "integer" and is_whole and type_.expressions:
        return True
    return logical_type(type_) in (None, logical, *_ALSO.get(logical, ()))


def _canonical(type_: exp.DataType, dialect: str) -> exp.DataType:
    root = exp.Paren(this=type_.copy())
    for identifier in root.find_all(exp.Identifier):
        identifier.set("quoted", False)
    for node in list(root.find_all(exp.DataType)):
        if node.this == _T.DECIMAL and len(node.expressions) == 1:
            node.append("expressions", exp.DataTypeParam(this=exp.Literal.number(0)))
        node.set("nullable", None)
        if (known := type_of(node, dialect)) and known.node is None:
            alike = _ALIKE.get(dialect, {}).get(known.to_node().sql())
            node.replace(exp.DataType.build(alike) if alike else known.to_node())
    canonical: exp.DataType = root.this
    return canonical
