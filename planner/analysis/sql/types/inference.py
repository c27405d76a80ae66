"""The types that an engine really gives to expressions, or None wherever that is not certain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from planner.analysis.sql.terms.term import Op, Term, operand
from planner.analysis.sql.types import postgres, spark
from planner.analysis.sql.types.datatypes import (
    BIGINT,
    BOOLEAN,
    DATE,
    DIGITS,
    DOUBLE,
    HUGEINT,
    INT,
    INTERVAL,
    TEXT,
    TIMESTAMP,
    Type,
    decimal,
    widest,
)

# These and DuckDB are checked against real engines. On others almost nothing has a type.
_OTHERS: Final = {"postgres": postgres, "spark": spark}
_PREDICATES: Final = frozenset({"Is", "In", "Like", "ILike", "Exists", "Between"})
_DUCKDB: Final = {
    name: result
    for result, names in (
        (BIGINT, "Count RowNumber Rank DenseRank Ntile Length StrPosition DateDiff ApproxDistinct"),
        (BIGINT, "Year Month Day Quarter Hour Minute DayOfWeek DayOfMonth DayOfYear Week"),
        (TEXT, "Upper Lower Trim Replace SplitPart MD5 TimeToStr GroupConcat ConcatWs Pad RegexpReplace"),
        (DOUBLE, "Sqrt Ln Exp Pow Stddev StddevPop StddevSamp Variance VariancePop PercentRank CumeDist"),
        (BOOLEAN, "LogicalAnd LogicalOr RegexpLike StartsWith"),
        (INTERVAL, "Interval"),
        (DATE, "DateStrToDate LastDay CurrentDate"),
    )
    for name in names.split()
}
_LIKE_FIRST_OPERAND: Final = frozenset({"Filter", "IgnoreNulls", "RespectNulls", "Order"})
_PICKS_A_VALUE: Final = frozenset({"AnyValue", "First", "Last", "FirstValue", "LastValue", "Lag", "Lead"})
_PRINTABLE: Final = (TEXT, DATE, TIMESTAMP, BOOLEAN)
_WHOLE_PARTS: Final = frozenset({"YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DOW", "DOY", "HOUR", "MINUTE"})


def number_type(text: str, dialect: str) -> Type | None:
    if dialect != "duckdb" and dialect not in _OTHERS:
        return None
    digits = text.removeprefix("-")
    if digits.isdecimal():
        size = int(digits) if len(digits) < 20 else 2**63
        return INT if size < 2**31 else BIGINT if 2**31 < size < 2**63 else None
    whole, _, fraction = digits.partition(".")
    if whole.isdecimal() and fraction.isdecimal() and len(digits) <= 38:
        if dialect in _OTHERS:
            return _checked(_OTHERS[dialect].fraction_type(whole, fraction))
        return decimal(len(whole) + len(fraction), len(fraction))
    return None


def common_type(terms: Sequence[Term], dialect: str) -> Type | None:
    """The type of a CASE or COALESCE with these results."""
    values = [term for term in terms if term.op != Op.NULL]
    types = {term.type for term in values}
    if len(types) == 1 and None not in types:
        return types.pop()
    if dialect in _OTHERS:
        return _checked(_OTHERS[dialect].mixed_type(values)) if values else None
    known = [kind for kind in types if kind is not None and kind.is_numeric]
    if dialect != "duckdb" or not known or len(known) < len(types) or _adapts(values):
        return None
    if DOUBLE in known:
        return DOUBLE
    if all(kind.is_integer for kind in known):
        return widest(known)
    if not all(kind.is_exact for kind in known):
        return None
    scale = max(kind.scale for kind in known)
    width = max(kind.whole_digits for kind in known) + scale
    return decimal(width, scale) if width <= 38 else None


def _checked(kind: Type | None) -> Type | None:
    """Only DuckDB has integers of 128 bits."""
    return None if kind == HUGEINT else kind


def _adapts(terms: Sequence[Term]) -> bool:
    """Whether an integer literal may take the type of a narrower integer beside it."""
    widths = [DIGITS[term.type.name] for term in terms if term.type and term.type.is_integer]
    return any(
        term.op == Op.NUMBER and term.type and term.type.is_integer and DIGITS[term.type.name] > min(widths)
        for term in terms
    )


def arithmetic_type(op: str, left: Term, right: Term, dialect: str) -> Type | None:
    """The type of a sum, a difference or a product."""
    a, b = left.type, right.type
    if dialect in _OTHERS:
        if (op, a, b) in (("Add", DATE, INT), ("Add", INT, DATE), ("Sub", DATE, INT)):
            return DATE
        return _checked(_OTHERS[dialect].arithmetic_type(op, left, right))
    if dialect != "duckdb" or a is None or b is None:
        return None
    if not (a.is_numeric and b.is_numeric):
        if op == "Sub" and a == b == DATE:
            return BIGINT
        if op == "Add" and b in (DATE, TIMESTAMP):
            a, b = b, a
        if op != "Mul" and a in (DATE, TIMESTAMP) and b == INTERVAL:
            return TIMESTAMP
        return DATE if op != "Mul" and a == DATE and b == INT else None
    if not (a.is_exact and b.is_exact) or (a.is_integer and b.is_integer):
        return common_type((left, right), dialect)
    widths = [kind.whole_digits + kind.scale for kind in (a, b)]
    if op == "Mul":
        width, scale = sum(widths), a.scale + b.scale
    else:
        scale = max(a.scale, b.scale)
        width = max(a.whole_digits, b.whole_digits) + scale + 1
    # DuckDB would rather check for overflow than leave 64 bits.
    if width > 18 >= max(widths):
        return decimal(18, scale) if scale < 18 else None
    return decimal(min(width, 38), scale) if scale < 38 else None


def call_type(call: Term, dialect: str) -> Type | None:
    """The type of a call whose operator is named after a sqlglot class, such as `Count`."""
    op, args = call.op, call.args
    first = args[0].type if args else None
    if op in _PREDICATES:
        return BOOLEAN
    if op == "Coalesce":
        return common_type(args, dialect)
    if op in _LIKE_FIRST_OPERAND:
        this = operand(call, "this")
        return this.type if isinstance(this, Term) else None
    if op in ("Add", "Sub"):
        return arithmetic_type(op, operand(call, "this"), operand(call, "expression"), dialect)
    if op == "Distinct" and len(args) == 1:
        return first
    if dialect in _OTHERS:
        return _checked(_OTHERS[dialect].call_type(call))
    if op in ("Min", "Max") and len(args) == 1:
        return first if dialect == "duckdb" or first == DATE else None
    if dialect != "duckdb":
        return DATE if op == "DateStrToDate" else None
    if op in _DUCKDB:
        return _DUCKDB[op]
    if op == "Extract":
        return BIGINT if operand(call, "this") in _WHOLE_PARTS else None
    if op in ("Greatest", "Least"):
        return common_type(args, dialect)
    if op == "Nullif" or (op in _PICKS_A_VALUE and not operand(call, "default")):
        this = operand(call, "this")
        return this.type if isinstance(this, Term) else None
    if op in ("DPipe", "Concat"):
        printable = all(arg.type and (arg.type.is_numeric or arg.type in _PRINTABLE) for arg in args)
        return TEXT if printable and any(arg.type == TEXT for arg in args) else None
    if op in ("Substring", "Left", "Right"):
        return TEXT if operand(call, "this").type == TEXT else None
    return _numeric_call_type(call)


def _numeric_call_type(call: Term) -> Type | None:
    types = [arg.type for arg in call.args if arg.type and (arg.type.is_exact or arg.type == DOUBLE)]
    if not types or len(types) < len(call.args):
        return None
    first = types[0]
    match call.op:
        case "Sum":
            return HUGEINT if first.is_integer else decimal(38, first.scale) if first.is_exact else DOUBLE
        case "Avg":
            return DOUBLE
        case "Div":
            return None if operand(call, "typed") else DOUBLE
        case "Abs" | "Neg":
            return first
        case "Mod" | "IntDiv" if all(kind.is_integer for kind in types):
            return common_type(call.args, "duckdb")
        case "Round" | "Floor" | "Ceil" if operand(call, "this").type == DOUBLE:
            return DOUBLE
        case "Round" | "Floor" | "Ceil":
            return _rounded_type(call)
    return None


def _rounded_type(call: Term) -> Type | None:
    value, places = operand(call, "this").type, operand(call, "decimals")
    if value.name != "DECIMAL" or len(call.args) > 1 + (places is not None):
        return None
    if places is not None and not (call.op == "Round" and places.op == Op.NUMBER and places.data.isdecimal()):
        return None
    return decimal(value.whole_digits + value.scale, min(value.scale, int(places.data) if places else 0))
