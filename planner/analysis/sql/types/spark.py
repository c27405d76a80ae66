"""The types that Spark gives to the commonest expressions, or None.

Past 38 digits it gives up digits in ways that depend on its version and settings, so those have no type here.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from planner.analysis.sql.terms.term import Op, Term
from planner.analysis.sql.types.datatypes import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    INT,
    TEXT,
    Type,
    decimal,
    widest,
)

_FIXED: Final = {
    "Count": BIGINT,
    **dict.fromkeys(("RowNumber", "Rank", "DenseRank", "Length", "Year", "Month", "Day"), INT),
    **dict.fromkeys(("DateStrToDate", "CurrentDate"), DATE),
    **dict.fromkeys(("LogicalAnd", "LogicalOr"), BOOLEAN),
}
_KEEP_TEXT: Final = frozenset(
    {"Upper", "Lower", "Trim", "Replace", "Substring", "Left", "Right", "Min", "Max"}
)


def _decimal(whole: int, scale: int) -> Type | None:
    return decimal(whole + scale, scale) if whole + scale <= 38 else None


def _whole(kind: Type) -> int:
    return 20 if kind == BIGINT else kind.whole_digits


def fraction_type(whole: str, fraction: str) -> Type | None:
    return _decimal(len(whole.lstrip("0")), len(fraction))


def mixed_type(values: Sequence[Term]) -> Type | None:
    known = [kind for term in values if (kind := term.type) and (kind.is_exact or kind == DOUBLE)]
    if not known or len(known) < len(values):
        return None
    if DOUBLE in known or all(kind.is_integer for kind in known):
        return DOUBLE if DOUBLE in known else widest(known)
    return _decimal(max(map(_whole, known)), max(kind.scale for kind in known))


def arithmetic_type(op: str, left: Term, right: Term) -> Type | None:
    kind = mixed_type((left, right))
    if not (kind and left.type and right.type and kind.name == "DECIMAL"):
        return kind
    # Beside a decimal, an integer literal takes only the digits that it needs.
    a, b = (
        len(term.data.lstrip("-0") or "0") if term.op == Op.NUMBER and own.is_integer else _whole(own)
        for term, own in ((left, left.type), (right, right.type))
    )
    if op == "Mul":
        return _decimal(a + b + 1, left.type.scale + right.type.scale)
    return _decimal(max(a, b) + 1, kind.scale)


def call_type(call: Term) -> Type | None:
    op, args = call.op, call.args
    if op in _FIXED:
        return _FIXED[op]
    if op == "Div":
        kind = mixed_type(args)
        return DOUBLE if kind and kind.name != "DECIMAL" else None
    if op == "DPipe":
        return TEXT if all(arg.type and arg.type.is_text for arg in args) else None
    first = args[0].type if args else None
    if first is None:
        return None
    if first.is_text:
        return TEXT if op in _KEEP_TEXT else None
    if op in ("Min", "Max") and first == DATE:
        return first
    if not (first.is_exact or first == DOUBLE):
        return None
    match op:
        case "Min" | "Max" | "Abs" | "Neg":
            return first
        case "Sum" if first.name == "DECIMAL":
            return _decimal(first.whole_digits + 10, first.scale)
        case "Sum":
            return BIGINT if first.is_integer else DOUBLE
        case "Avg" if first.name != "DECIMAL":
            return DOUBLE
    return None
