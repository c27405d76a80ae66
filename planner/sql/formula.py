"""A new column as an expression over the columns that a table already stores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final

from sqlglot import exp

from planner.sql.algebra import LITERALS, negate, unfixed
from planner.sql.datatypes import BOOLEAN, Type, holds
from planner.sql.dialects import STRICT_CASTS
from planner.sql.meaning import Meaning
from planner.sql.terms import Op, Term

# Terms share their parts and SQL does not, so a small term can be a vast expression.
_MOST_NODES: Final = 10_000
# sqlglot must be able to write the formula, and it recurses to do so.
_MOST_DEPTH: Final = 64
_BINARY: Final[dict[str, type[exp.Expr]]] = {
    Op.AND: exp.And,
    Op.OR: exp.Or,
    Op.EQ: exp.EQ,
    Op.NEQ: exp.NEQ,
    Op.LT: exp.LT,
    Op.LTE: exp.LTE,
    Op.SAME: exp.NullSafeEQ,
    Op.PLUS: exp.Add,
    Op.TIMES: exp.Mul,
}
_MIRRORED: Final[dict[str, type[exp.Expr]]] = {Op.LT: exp.GT, Op.LTE: exp.GTE}
_OPERATORS: Final = (exp.Binary, exp.Unary, exp.In, exp.Between, exp.AtTimeZone)


class _NotStored(Exception):
    """The value needs something that the table does not keep."""


def formula(old: Meaning, new: Meaning, name: str, dialect: str) -> exp.Expr | None:
    """An expression over `old`'s stored columns that gives exactly `new`'s stored column `name`."""
    if old.rows.fingerprint != new.rows.fingerprint or old.columns is None or new.columns is None:
        return None
    if name not in new.by_name:
        return None
    target = new.column(name).term
    if name in old.by_name and old.column(name).term == target:
        return exp.column(name, quoted=True)
    try:
        stored = _stored(old, dialect)
        if isinstance(copy := stored.get(target), exp.Column):
            return copy.copy()
        return _Writer(stored).write(target)
    except (_NotStored, RecursionError):
        return None


def _stored(old: Meaning, dialect: str) -> Mapping[Term, exp.Expr]:
    """Each value that the table keeps, and how to read it."""
    if dialect not in old.readings:
        stored: dict[Term, exp.Expr] = {}
        columns = [(c.term, exp.column(c.name, quoted=True)) for c in old.columns or ()]
        for term, column in columns:
            source = term.args[0] if term.op == Op.CAST else None
            if source and source.type and _kept(source.type, term.data, dialect):
                stored[source] = exp.Cast(this=column.copy(), to=source.type.to_node())
            if term.type == BOOLEAN:
                stored[negate(term, dialect)] = exp.Not(this=column.copy())
        old.readings[dialect] = stored | dict(reversed(columns))
    return old.readings[dialect]


class _Writer:
    def __init__(self, stored: Mapping[Term, exp.Expr]) -> None:
        self.budget, self.depth = _MOST_NODES, 0
        self.stored = stored

    def write(self, term: Term) -> exp.Expr:
        self.budget -= 1
        self.depth += 1
        if self.budget < 0 or self.depth > _MOST_DEPTH:
            raise _NotStored
        node = self._node(term)
        self.depth -= 1
        return node

    def _node(self, term: Term) -> exp.Expr:
        # A constant is written out: a column would not adapt its type as a literal does.
        constant = not term.atoms and not term.volatile and not term.inputs
        if term in self.stored and not constant:
            return self.stored[term].copy()
        if term.volatile and not any(arg.volatile for arg in term.args):
            raise _NotStored
        if term.op in LITERALS:
            return _literal(term)
        if term.op in _BINARY:
            return self._binary(term)
        return self._call(term) if term.op[0].isupper() else self._special(term)

    def _operand(self, term: Term) -> exp.Expr:
        node = self.write(term)
        return exp.Paren(this=node) if isinstance(node, _OPERATORS) else node

    def _binary(self, term: Term) -> exp.Expr:
        args = sorted(term.args, key=lambda arg: not arg.atoms)
        kind = _MIRRORED[term.op] if term.op in _MIRRORED and args[0] != term.args[0] else _BINARY[term.op]
        result, *rest = map(self._operand, args)
        # `x AND x` has one operand left, and still turns it into a truth value.
        for node in rest or [result.copy()]:
            result = kind(this=result, expression=node)
        return result

    def _special(self, term: Term) -> exp.Expr:
        args = term.args
        match term.op:
            case Op.BOOL:
                return exp.Boolean(this=term.data)
            case Op.SYNTAX:
                node: exp.Expr = term.note.copy()
                return node
            case Op.CAST | Op.FIXED if term.type:
                return exp.Cast(this=self.write(unfixed(args[0])), to=term.type.to_node())
            case Op.NOT:
                return exp.Not(this=self._operand(args[0]))
            case Op.IS_NULL:
                return exp.Is(this=self._operand(args[0]), expression=exp.Null())
            case Op.IN:
                return exp.In(this=self._operand(args[0]), expressions=[self.write(a) for a in args[1].args])
            case Op.CASE:
                pairs = zip(args[:-1:2], args[1::2], strict=True)
                ifs = [exp.If(this=self.write(test), true=self.write(result)) for test, result in pairs]
                return exp.Case(ifs=ifs, default=self.write(args[-1]))
            case Op.NAMED if term.data[0] == "dot":
                field = exp.to_identifier(term.data[1], quoted=True)
                return exp.Dot(this=exp.Paren(this=self.write(args[0])), expression=field)
        raise _NotStored

    def _call(self, term: Term) -> exp.Expr:
        if term.op in ("In", "Any", "All") and any(arg.op == Op.SUBQUERY for arg in term.args):
            raise _NotStored
        # sqlglot shifts a subscript or not according to the type that it guesses for what is subscripted.
        if term.op == "Bracket" and (kind := term.args[0].type) and kind.name.startswith("<MAP"):
            raise _NotStored
        node_type = getattr(exp, term.op)
        infix = issubclass(node_type, (*_OPERATORS, exp.Bracket, exp.Interval)) and term.op != "Escape"
        written = list(map(self._operand if infix else self.write, term.args))
        operands = iter(written)
        args: dict[str, Any] = {}
        for key, form, value in term.data:
            if form == "many":
                args[key] = [next(operands) for _ in range(value)]
            else:
                args[key] = next(operands) if form == "one" else exp.var(value) if form == "var" else value
        call: exp.Expr = node_type(**args)
        # sqlglot writes some calls by the types that it guessed for them, as ROUND for Postgres.
        for node, guess in zip((call, *written), term.note or (), strict=False):
            node.type = guess
        return call


def _literal(term: Term) -> exp.Expr:
    if term.op == Op.TIME:
        raise _NotStored
    if term.op == Op.NULL:
        return exp.Null()
    if term.op == Op.NUMBER and term.data.startswith("-"):
        return exp.Neg(this=exp.Literal(this=term.data[1:], is_string=False))
    return exp.Literal(this=term.data, is_string=term.op == Op.STRING)


def _kept(real: Type, stored: Type, dialect: str) -> bool:
    if holds(real, stored, dialect):
        return True
    if dialect not in STRICT_CASTS or not (real.is_exact and stored.is_exact) or stored.is_unsized:
        return False
    return stored.scale == real.places if real.is_unsized else stored.scale >= real.scale
