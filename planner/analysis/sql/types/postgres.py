"""The types that Postgres gives to the commonest expressions, or None.

A computed NUMERIC has no size, and each value keeps its own decimal places.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from planner.analysis.sql.terms.term import Op, Term, operand
from planner.analysis.sql.types.datatypes import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    INT,
    TEXT,
    TIMESTAMP,
    Type,
    widest,
)

_FIXED: Final = {
    **dict.fromkeys(("Count", "RowNumber", "Rank", "DenseRank"), BIGINT),
    **dict.fromkeys(("DateStrToDate", "CurrentDate"), DATE),
    **dict.fromkeys(("LogicalAnd", "LogicalOr"), BOOLEAN),
}
_KEEP_TEXT: Final = frozenset(
    {"Upper", "Lower", "Trim", "Replace", "Substring", "Left", "Right", "Min", "Max"}
)


def _numeric(places: int | None) -> Type:
    return Type("DECIMAL", places=places)


def _places(kind: Type) -> int | None:
    return kind.scale if kind.is_integer or kind.sizes else kind.places


def fraction_type(whole: str, fraction: str) -> Type | None:
    return _numeric(len(fraction))


def mixed_type(values: Sequence[Term]) -> Type | None:
    # A string literal takes the type of its neighbours.
    types = {term.type for term in values if term.op != Op.STRING}
    if any(term.op == Op.STRING for term in values):
        return TEXT if not types else types.pop() if types in ({TEXT}, {DATE}, {TIMESTAMP}) else None
    known = [kind for kind in types if kind and (kind.is_exact or kind == DOUBLE)]
    if not known or len(known) < len(types):
        return None
    if DOUBLE in known or all(kind.is_integer for kind in known):
        return DOUBLE if DOUBLE in known else widest(known)
    places = set(map(_places, known))
    return _numeric(places.pop() if len(places) == 1 else None)


def arithmetic_type(op: str, left: Term, right: Term) -> Type | None:
    kind = mixed_type((left, right)) if left.type and right.type else None
    if not (kind and left.type and right.type and kind.name == "DECIMAL"):
        return kind
    a, b = _places(left.type), _places(right.type)
    return _numeric(None if a is None or b is None or op == "Div" else a + b if op == "Mul" else max(a, b))


def call_type(call: Term) -> Type | None:
    op, args = call.op, call.args
    if op in _FIXED:
        return _FIXED[op]
    if op == "Div":
        return arithmetic_type(op, *args)
    if op == "DPipe":
        return TEXT if all(arg.op == Op.STRING or (arg.type and arg.type.is_text) for arg in args) else None
    first = args[0].type if args else None
    if first is None:
        return None
    if first.is_text:
        return TEXT if op in _KEEP_TEXT else INT if op == "Length" else None
    if op in ("Min", "Max") and first in (DATE, TIMESTAMP):
        return first
    if not (first.is_exact or first == DOUBLE):
        return None
    match op:
        case "Min" | "Max" | "Abs" | "Neg":
            return _numeric(_places(first)) if first.name == "DECIMAL" else first
        case "Sum" | "Avg" if first == DOUBLE:
            return DOUBLE
        case "Sum":
            return BIGINT if first.is_integer and first != BIGINT else _numeric(_places(first))
        case "Avg":
            return _numeric(None)
        case "Round" if first.name == "DECIMAL" and len(args) == 2:
            places = operand(call, "decimals")
            return _numeric(int(places.data) if places.op == Op.NUMBER and places.data.isdecimal() else None)
    return None
