"""Column types in one spelling per dialect, and which of them hold each other's values."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Final

from sqlglot import ErrorLevel, exp


@dataclass(frozen=True, slots=True)
class Type:
    name: str
    sizes: tuple[int, ...] = ()
    # Nested and user-defined types are known only by their text, so the node is kept to give it back.
    node: exp.DataType | None = field(default=None, compare=False, repr=False)
    # For a NUMERIC of no size on Postgres: the decimal places of every value, where they are known.
    places: int | None = None

    @property
    def is_integer(self) -> bool:
        return self.name in DIGITS

    @property
    def is_exact(self) -> bool:
        return self.name in DIGITS or self.name == "DECIMAL"

    @property
    def is_numeric(self) -> bool:
        return self.is_exact or self.name in ("FLOAT", "DOUBLE")

    @property
    def is_text(self) -> bool:
        return self.name in ("TEXT", "VARCHAR")

    @property
    def is_unsized(self) -> bool:
        """A decimal whose equal values may be told apart, as 1.0 and 1.00."""
        return self.name == "DECIMAL" and not self.sizes

    @property
    def scale(self) -> int:
        return self.sizes[1] if self.name == "DECIMAL" and len(self.sizes) > 1 else 0

    @property
    def whole_digits(self) -> int:
        return DIGITS[self.name] if self.is_integer else self.sizes[0] - self.scale

    def to_node(self) -> exp.DataType:
        if self.node is not None:
            return self.node.copy()
        sizes = [exp.DataTypeParam(this=exp.Literal.number(size)) for size in self.sizes]
        return exp.DataType(this=exp.DType[self.name], expressions=sizes or None, nested=False)


# The decimal digits that DuckDB sets aside for each signed integer.
DIGITS: Final = {"TINYINT": 3, "SMALLINT": 5, "INT": 10, "BIGINT": 19, "INT128": 38}

BOOLEAN: Final = Type("BOOLEAN")
INT: Final = Type("INT")
BIGINT: Final = Type("BIGINT")
HUGEINT: Final = Type("INT128")
DOUBLE: Final = Type("DOUBLE")
TEXT: Final = Type("TEXT")
DATE: Final = Type("DATE")
TIMESTAMP: Final = Type("TIMESTAMP")
TIMESTAMPTZ: Final = Type("TIMESTAMPTZ")
INTERVAL: Final = Type("INTERVAL")

_DUCKDB_SYNONYMS: Final = {
    **dict.fromkeys(("VARCHAR", "CHAR", "NCHAR", "NVARCHAR", "BPCHAR", "TEXT"), TEXT),
    **dict.fromkeys(("DATETIME", "TIMESTAMPNTZ"), TIMESTAMP),
}


def decimal(width: int, scale: int) -> Type:
    return Type("DECIMAL", (width, scale))


# Types with no size, as sqlglot writes them for an engine and that engine reads them.
_SYNONYMS: Final = {
    "postgres": {"TINYINT": Type("SMALLINT"), "DATETIME": TIMESTAMP, "TIMESTAMPNTZ": TIMESTAMP},
    **{
        dialect: {
            "VARCHAR": TEXT,
            "DECIMAL": decimal(10, 0),
            **dict.fromkeys(("TIMESTAMP", "DATETIME", "TIMESTAMPLTZ"), TIMESTAMPTZ),
        }
        for dialect in ("spark", "databricks")
    },
}


def widest(integers: Iterable[Type]) -> Type:
    return max(integers, key=lambda kind: DIGITS[kind.name])


def type_of(node: exp.DataType | None, dialect: str) -> Type | None:
    if node is None or node.this in (exp.DType.UNKNOWN, exp.DType.NULL):
        return None
    sizes = _sizes(node)
    if sizes is None:
        text = node.sql(dialect=dialect or None, comments=False, unsupported_level=ErrorLevel.IGNORE)
        return Type(f"<{text}>", node=node)
    name = node.this.name
    if dialect == "duckdb":
        if name == "DECIMAL":
            return decimal(*(*sizes, 0)[:2]) if sizes else decimal(18, 3)
        if name in _DUCKDB_SYNONYMS and (not sizes or _DUCKDB_SYNONYMS[name] == TEXT):
            return _DUCKDB_SYNONYMS[name]
    return Type(name, sizes) if sizes else _SYNONYMS.get(dialect, {}).get(name) or Type(name)


def _sizes(node: exp.DataType) -> tuple[int, ...] | None:
    """The numbers in brackets, or None for a type that is more than a name and numbers."""
    if not isinstance(node.this, exp.DType):
        return None
    if any(value for key, value in node.args.items() if key not in ("this", "expressions")):
        return None
    sizes = []
    for size in node.expressions:
        if not isinstance(size, exp.DataTypeParam) or size.expression or not size.name.isdecimal():
            return None
        sizes.append(int(size.name))
    return tuple(sizes)


def holds(old: Type, new: Type, dialect: str) -> bool:
    """Whether a cast from `old` to `new` keeps every value exactly."""
    if old == new:
        return True
    if old.is_integer and new.is_integer:
        return DIGITS[old.name] <= DIGITS[new.name]
    is_unbounded = (old.is_exact and new.is_unsized) or (old.is_text and new.is_text and not new.sizes)
    if dialect == "postgres" and is_unbounded:
        return True
    if old.is_exact and new.name == "DECIMAL":
        if not new.sizes or old.name == "INT128" or not (old.is_integer or old.sizes):
            return False
        # Snowflake's integers are all NUMBER(38, 0), and BigQuery's are all 64 bits wide.
        whole = {"snowflake": 38, "bigquery": 19}.get(dialect) if old.is_integer else None
        return new.scale >= old.scale and new.whole_digits >= (whole or old.whole_digits)
    if old.name == "DECIMAL" and new.is_integer:
        return bool(old.sizes) and old.scale == 0 and old.whole_digits < DIGITS[new.name]
    if new == DOUBLE:
        small = old.name in ("TINYINT", "SMALLINT", "INT") and dialect not in ("snowflake", "bigquery")
        return small or old == Type("FLOAT")
    if old.name == "VARCHAR" and old.sizes:
        return new == TEXT or (new.name == "VARCHAR" and new.sizes >= old.sizes)
    return dialect == "duckdb" and old == DATE and new == TIMESTAMP


def widens(old: exp.DataType, new: exp.DataType, dialect: str) -> bool:
    before, after = type_of(old, dialect), type_of(new, dialect)
    return before is not None and after is not None and holds(before, after, dialect)


def same_type(a: exp.DataType, b: exp.DataType, dialect: str) -> bool:
    return type_of(a, dialect) == type_of(b, dialect)
