"""All that differs by engine. An engine or a type that is not listed here cannot be compared."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Final

from sqlglot import exp, parse_one
from sqlglot.expressions import DType

INTEGERS: Final = (
    DType.TINYINT,
    DType.SMALLINT,
    DType.INT,
    DType.BIGINT,
    DType.UTINYINT,
    DType.USMALLINT,
    DType.UINT,
    DType.UBIGINT,
)
TEXTS: Final = (DType.TEXT, DType.VARCHAR, DType.CHAR, DType.BPCHAR)
TIMESTAMPS: Final = (DType.TIMESTAMP, DType.TIMESTAMPNTZ, DType.TIMESTAMP_S, DType.TIMESTAMP_MS)
_PLAIN: Final = (*INTEGERS, *TIMESTAMPS, DType.TIMESTAMPTZ, DType.DATE, DType.TIME, DType.BOOLEAN)
_FLOATS: Final = (DType.FLOAT, DType.DOUBLE)
_COMPOUND: Final = (DType.INTERVAL, DType.TIMETZ, DType.UUID, DType.VARBINARY, DType.JSON)


@dataclass(frozen=True)
class Engine:
    """Each string is SQL in the engine's dialect, in which `x` stands for the argument."""

    dialect: str
    values: Mapping[DType, str]
    """For each type that can be compared, something that is equal only for identical values."""
    short_decimal: str
    """The same for a DECIMAL that fits in 64 bits."""
    nested: str
    """The same for an array, struct or map of types that can be compared."""
    row: str
    """A well-mixed integer for a tuple of those, whose sum does not overflow."""
    utc: str
    """A TIMESTAMPTZ as a TIMESTAMP in UTC."""
    minutes: str
    """A TIMESTAMP rounded down to a multiple of `{n}` minutes."""

    def value(self, type: exp.DataType) -> str | None:
        """The template that identifies a value of this type; None where there is none."""
        if type.this in (DType.ARRAY, DType.STRUCT, DType.MAP):
            members = [m.kind if isinstance(m, exp.ColumnDef) else m for m in type.expressions]
            known = members and all(isinstance(m, exp.DataType) and self.value(m) for m in members)
            return self.nested if known else None
        precision = type.expressions[0].name if type.expressions else ""
        if type.this is DType.DECIMAL and precision.isdigit() and int(precision) <= 18:
            return self.short_decimal
        return self.values.get(type.this)

    def fill(self, template: str, *arguments: exp.Expr) -> exp.Expr:
        tree = exp.Paren(this=_parse(template, self.dialect).copy())
        for hole in [column for column in tree.find_all(exp.Column) if column.name == "x"]:
            copies = [argument.copy() for argument in arguments]
            hole.replace(copies if len(copies) > 1 else copies[0])
        filled: exp.Expr = tree.this.pop()
        return filled


@cache
def _parse(template: str, dialect: str) -> exp.Expr:
    return parse_one(template, dialect=dialect)


# DuckDB's hash of up to 64 bits is a bijection, but one such value has the hash of NULL.
_BITS: Final = "hash(x, x IS NULL)"
# Its hash of text lets a change in the last byte of one 8-byte block cancel a change in the next:
# '0000000000000000' and '0000000900000005' collide. A second hash, half a block along, sees those.
_TEXT: Final = "x, CASE WHEN strlen(x) > 8 THEN hash('....' || x) END"
_AS_TEXT: Final = "hash(CAST(x AS TEXT), '....' || CAST(x AS TEXT))"
# A column's type does not show its collation, which changes what its readers group, join and sort.
# This constant takes the column's collation, and is then asked about case, accents and order.
_COLLATED: Final = "CASE WHEN FALSE THEN x ELSE 'a' END"
_COLLATION: Final = f"hash({_COLLATED} = 'A', {_COLLATED} = chr(225), {_COLLATED} < 'B')"

_DUCKDB: Final = Engine(
    dialect="duckdb",
    values={
        **dict.fromkeys((*_PLAIN, DType.TIMESTAMP_NS), _BITS),
        **dict.fromkeys(_FLOATS, "hash(x, x = 0 AND signbit(x))"),
        **dict.fromkeys(TEXTS, f"hash({_TEXT}, {_COLLATION})"),
        # The hash of 128 bits is the XOR of its halves' hashes, so halves that are equal, as in 0 and
        # -0.01, or swapped collide. Two such numbers never have negatives that do the same.
        DType.DECIMAL: "hash(x, -x)",
        # Their own hashes collide: 0 and -1 in 128 bits, one month and 30 days, [] and [NULL].
        **dict.fromkeys(
            (*_COMPOUND, DType.INT128, DType.UINT128, DType.BIGNUM, DType.BIT, DType.ENUM), _AS_TEXT
        ),
    },
    short_decimal=_BITS,
    nested=_AS_TEXT,
    # The inner hash ends in an XOR, so a sum of it alone can miss values that trade places.
    row="hash(hash(x))",
    # AT TIME ZONE goes through a calendar library for each row.
    utc="CASE WHEN isfinite(x) THEN make_timestamp(epoch_us(x)) ELSE CAST(x AS TIMESTAMP) END",
    minutes="time_bucket(INTERVAL '{n} minutes', x)",
)

_POSTGRES: Final = Engine(
    dialect="postgres",
    values={
        **dict.fromkeys(
            (*_PLAIN, *_FLOATS, *_COMPOUND, DType.DECIMAL, DType.JSONB, DType.INET, DType.MONEY), "x"
        ),
        **dict.fromkeys(TEXTS, "ROW(x, pg_collation_for(x))"),
    },
    short_decimal="x",
    nested="x",
    # The binary form of a row is exact, where its text depends on settings such as extra_float_digits.
    row="CAST(CAST('x' || left(md5(record_send(ROW(x))), 16) AS BIT(64)) AS BIGINT)",
    utc="x AT TIME ZONE 'UTC'",
    minutes="date_trunc('hour', x) + floor(extract(minute FROM x) / {n}) * INTERVAL '{n} minutes'",
)

ENGINES: Final[Mapping[str, Engine]] = {"duckdb": _DUCKDB, "postgres": _POSTGRES}
