"""Finds operators that sqlglot's tree groups in one way and the engine may group in another.

A macro can leave such a tree, and so can the parser: it reads `a + b % c` as `(a + b) % c`.
"""

from __future__ import annotations

from functools import cache
from typing import Final

from sqlglot import ErrorLevel, exp, parse_one

from planner.analysis.sql.dialects import ONE_LEVEL_OF_OPERATORS

# In the meta of the outermost of some operators whose grouping is in doubt.
VERBATIM: Final = "verbatim"
OPERANDS: Final = ("this", "expression", "low", "high")

_TIME: Final = "PLANNER_TIME"
_OR, _AND, _NOT, _TEST, _OTHER, _SUM, _PRODUCT, _SIGN, _SUFFIX = range(9)
_BINDING: Final[dict[type[exp.Expr], int]] = {
    getattr(exp, name): strength
    for strength, names in {
        _OR: "Or",
        _AND: "And",
        _NOT: "Not",
        _TEST: "EQ NEQ LT LTE GT GTE NullSafeEQ NullSafeNEQ Is In Between Like ILike SimilarTo Glob Escape",
        _OTHER: "DPipe BitwiseAnd BitwiseOr BitwiseXor BitwiseNot BitwiseLeftShift BitwiseRightShift",
        _SUM: "Add Sub",
        _PRODUCT: "Mul Div IntDiv Mod",
        _SIGN: "Neg",
        _SUFFIX: "Bracket Dot AtTimeZone Collate",
    }.items()
    for name in names.split()
}
# These are functions elsewhere, or sqlglot brackets them as it writes them.
_ON_POSTGRES: Final = _BINDING | {
    getattr(exp, name): _OTHER
    for names in (
        "JSONExtract JSONExtractScalar JSONBExtract JSONBExtractScalar JSONBContains RegexpLike RegexpILike",
        "ArrayContainsAll ArrayOverlaps Distance",
    )
    for name in names.split()
}
_BY_DIALECT: Final = {
    "postgres": _ON_POSTGRES,
    **dict.fromkeys(("spark", "databricks", "hive"), _BINDING | {exp.RegexpLike: _TEST}),
}
_ARITHMETIC: Final = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod)


class Misbracketed(Exception):
    """The query must be read again, from its text."""


def strength_of(node: object, dialect: str) -> int | None:
    """How tightly it binds, if it is an operator."""
    return _BY_DIALECT.get(dialect, _BINDING).get(type(node))


def is_misbracketed(node: exp.Expr, dialect: str) -> bool:
    binding = _BY_DIALECT.get(dialect, _BINDING)
    outer = binding.get(type(node))
    if outer is None or type(node) is exp.Escape:
        return False
    for key, operand in node.args.items():
        inner = binding.get(type(operand))
        if inner is None or key not in OPERANDS:
            continue
        # Engines rank tests among themselves in different ways, and so they do `||` and bit operators.
        if inner < outer or (inner == outer > _NOT and (key != "this" or outer == _TEST)):
            return True
        is_mixed = outer == _OTHER and inner <= _PRODUCT and type(operand) is not type(node)
        if is_mixed and dialect not in ONE_LEVEL_OF_OPERATORS:
            return True
    return False


def as_run(query: exp.Expr, dialect: str) -> exp.Expr:
    """The query parsed from its text, with arithmetic regrouped and all other doubts marked."""
    # No way to write a placeholder reads back as one in every dialect.
    named = query.transform(
        lambda node: exp.func(_TIME, exp.Literal.string(node.name)) if type(node) is exp.Placeholder else node
    )
    text = named.sql(dialect or None, copy=False, comments=False, unsupported_level=ErrorLevel.IGNORE)
    tree = parse_one(text, read=dialect)
    for node in list(tree.dfs()):
        if type(node) is exp.Anonymous and node.name.upper() == _TIME:
            node.replace(exp.Placeholder(this=node.expressions[0].name))
    if _writes_percent(dialect):
        for node in [n for n in tree.dfs() if type(n) in _ARITHMETIC and type(n.parent) not in _ARITHMETIC]:
            _regroup(node)
    for node in tree.dfs():
        if is_misbracketed(node, dialect):
            while (
                node.parent and node.arg_key in OPERANDS and (strength_of(node.parent, dialect) or 0) > _AND
            ):
                node = node.parent
            node.meta[VERBATIM] = True
    return tree


@cache
def _writes_percent(dialect: str) -> bool:
    return "%" in exp.Mod(this=exp.column("a"), expression=exp.column("b")).sql(dialect or None)


def _regroup(root: exp.Expr) -> None:
    """Products before sums, each from left to right."""
    row: list[exp.Expr] = []
    pending = [(root, False)]
    while pending:
        node, opened = pending.pop()
        if opened or type(node) not in _ARITHMETIC:
            row.append(node)
        else:
            pending += [(node.expression, False), (node, True), (node.this, False)]
    place = root.replace(exp.Null())
    for strength in (_PRODUCT, _SUM):
        rest = row[:1]
        for operator, operand in zip(row[1::2], row[2::2], strict=True):
            if _BINDING[type(operator)] == strength:
                rest[-1] = type(operator)(**{**operator.args, "this": rest[-1], "expression": operand})
            else:
                rest += (operator, operand)
        row = rest
    place.replace(row[0])
