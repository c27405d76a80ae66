"""Decides whether two exact numbers are equal although their types differ, as after folding a CASE."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from decimal import Decimal
from functools import cache
from typing import Final

from planner.analysis.sql.dialects import EXACT_ARITHMETIC, WIDEN_EXACTLY
from planner.analysis.sql.terms.algebra import NULL, cast, results_of, unfixed
from planner.analysis.sql.terms.term import Op, Term, operand
from planner.analysis.sql.types.datatypes import DOUBLE, Type, holds

_WIDENED: Final = "widened"
_CONVERTED: Final = "converted"
_DOUBLE_DIGITS: Final = 15
_NEUTRAL: Final[dict[str, int]] = {Op.PLUS: 0, "Sub": 0, Op.TIMES: 1}
_ARITHMETIC: Final = frozenset({Op.PLUS, Op.TIMES, "Sub", "Neg", "Abs"})
_AGGREGATES: Final = frozenset({"Sum", "Min", "Max"})


def narrowed(rest: Term, results: Sequence[Term], kind: Type | None, dialect: str) -> Term:
    """What is left of a CASE of type `kind` that had these results, still with that type."""
    values = {result for result in results if result != NULL}
    if kind is not None and (rest.type is not None or unfixed(rest).op == Op.STRING):
        return cast(rest, kind, dialect)
    left = results_of(rest.args) if rest.op == Op.CASE and rest not in values else [unfixed(rest)]
    if values.issubset(left) or _same_two_types(values, left):
        return rest
    lossless = all(_is_exact(value) for value in values)
    if lossless and dialect == "duckdb":
        # Past 38 digits DuckDB gives up decimal places, though never below the fewest of any branch.
        scales = [value.type.scale for value in values if value.type]
        lossless = rest.type is not None and len(scales) == len(values) and rest.type.scale == min(scales)
    elif lossless and dialect not in WIDEN_EXACTLY:
        lossless = all(value.type.is_integer if value.type else value.op == Op.NUMBER for value in values)
    return Term(Op.NAMED, (rest, Term(Op.SET, values)), _WIDENED if lossless else _CONVERTED, type=kind)


def _same_two_types(results: Collection[Term], left: Collection[Term]) -> bool:
    """Two types combine to one type however often each occurs, even where it is not known to which."""
    types = {result.type for result in results}
    if len(types) > 2 or None in types or any(result.op == Op.NUMBER for result in results):
        return False
    return types == {result.type for result in left if result != NULL}


def is_void(term: Term) -> bool:
    """Whether it is a NULL that has only been given a type."""
    while term.op in (Op.CAST, Op.FIXED) or (term.op == Op.NAMED and term.data in (_WIDENED, _CONVERTED)):
        term = term.args[0]
    return term == NULL


def _is_exact(root: Term) -> bool:
    pending, seen = [root], set()
    while pending:
        term = pending.pop()
        if term in seen or (term.op == Op.NAMED and term.data == _WIDENED):
            continue
        seen.add(term)
        if term.type is not None or term.op == Op.NUMBER:
            if not (term.type.is_exact if term.type else term.data.removeprefix("-").isdecimal()):
                return False
        elif term.op in _ARITHMETIC or term.op in _AGGREGATES or term.op in (Op.AGG, Op.FIXED, Op.REF):
            pending += term.inner or term.args
        else:
            return False
    return True


def _without_neutral(term: Term) -> Term:
    """Adding 0 to an exact number, or multiplying it by 1, changes only its type."""
    if term.op in _NEUTRAL:
        # The operands of a subtraction are in the order of their keys, so ask for them by name.
        sides = (operand(term, "this"), operand(term, "expression")) if term.op == "Sub" else term.args
        for value, other in (sides,) if term.op == "Sub" else (sides, sides[::-1]):
            if other.op == Op.NUMBER and Decimal(other.data) == _NEUTRAL[term.op]:
                return value
    return term


def _without_round_trip(term: Term) -> Term:
    """A DOUBLE keeps 15 digits, so a number with no more comes back from it unchanged."""
    if term.op == Op.CAST and (double := unfixed(term.args[0])).op == Op.CAST and double.type == DOUBLE:
        value = double.args[0]
        if value.type == term.data and term.data.whole_digits + term.data.scale <= _DOUBLE_DIGITS:
            return value
    return term


def same_value(old: Term, new: Term, dialect: str) -> bool:
    """Whether two stored columns are equal, though exact numbers in them pass through different types."""
    old, new = unfixed(old), unfixed(new)
    if old == new:
        return True
    if old.type is None or old.type != new.type or not old.type.is_exact or old.type.is_unsized:
        return False

    @cache
    def bare(term: Term) -> Term:
        if term.op == Op.FIXED or (term.op == Op.NAMED and term.data == _WIDENED):
            return bare(term.args[0])
        if term.op == Op.CAST:
            source = term.args[0]
            if not (term.data.is_exact and _is_exact(source)):
                return term
            lossless = source.type is not None and holds(source.type, term.data, dialect)
            return bare(source) if lossless else term.having([bare(source)])
        if not _is_exact(term):
            return term
        if term.op in (Op.REF, Op.BRANCHES) and (term.op == Op.REF or term.type):
            return term.having(term.args, tuple(map(bare, term.inner)))
        if term.op == Op.WINDOW:
            return term.having(term.args, (term.inner[0], bare(term.inner[1])))
        if term.op in (Op.AGG, Op.OVER, "Filter"):
            return term.having((bare(term.args[0]), *term.args[1:]))
        if term.op == Op.CASE:
            last = len(term.args) - 1
            return term.having(bare(arg) if i % 2 or i == last else arg for i, arg in enumerate(term.args))
        if term.type is not None and (term.op in _ARITHMETIC or term.op == "Coalesce"):
            stripped = term.having(map(bare, term.args))
            simpler = _without_neutral(stripped)
            return simpler if simpler is not stripped or dialect in EXACT_ARITHMETIC else term
        return term.having(map(bare, term.args)) if term.op in _AGGREGATES else term

    def stored(term: Term) -> Term:
        term = _without_round_trip(term) if dialect == "duckdb" else term
        return bare(term.args[0] if term.op == Op.CAST and _is_exact(term.args[0]) else term)

    return stored(old) == stored(new)
