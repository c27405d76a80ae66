"""Edits of any query: rewrites that keep its result, and mutations that may change it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random
from typing import Final

from sqlglot import exp

_SWAPS: Final[dict[type[exp.Expr], type[exp.Expr]]] = {
    exp.EQ: exp.NEQ,
    exp.NEQ: exp.EQ,
    exp.LT: exp.LTE,
    exp.LTE: exp.LT,
    exp.GT: exp.GTE,
    exp.GTE: exp.GT,
    exp.And: exp.Or,
    exp.Or: exp.And,
    exp.Add: exp.Sub,
    exp.Sub: exp.Add,
    exp.Mul: exp.Add,
    exp.Div: exp.IntDiv,
    exp.Sum: exp.Max,
    exp.Avg: exp.Sum,
    exp.Min: exp.Max,
    exp.Max: exp.Min,
    exp.Rank: exp.DenseRank,
    exp.Rollup: exp.Cube,
    exp.Intersect: exp.Except,
    exp.Except: exp.Intersect,
}
_MIRRORS: Final[dict[type[exp.Expr], type[exp.Expr]]] = {
    exp.EQ: exp.EQ,
    exp.NEQ: exp.NEQ,
    exp.LT: exp.GT,
    exp.GT: exp.LT,
    exp.LTE: exp.GTE,
    exp.GTE: exp.LTE,
    exp.And: exp.And,
    exp.Or: exp.Or,
}
_SIDES: Final = {"": "LEFT", "LEFT": "FULL", "RIGHT": "LEFT", "FULL": "RIGHT"}


def reformatted(query: exp.Expr) -> str:
    """Other line breaks and indentation, names in capitals, functions in lower case, and a comment."""
    copy = query.copy()
    for name in copy.find_all(exp.Identifier):
        name.set("this", name.name.upper())
    return "-- reformatted\n" + copy.sql(
        "duckdb", pretty=True, leading_comma=True, normalize_functions="lower"
    )


def refactored(query: exp.Expr) -> str:
    """Every condition mirrored, every IN list reversed, and every table read through a subquery."""
    copy = query.copy()
    ctes = {cte.alias.lower() for cte in copy.find_all(exp.CTE)}
    for node in reversed(list(copy.dfs())):
        if type(node) in _MIRRORS and not isinstance(node.expression, exp.Any | exp.All):
            node.replace(_MIRRORS[type(node)](this=node.expression, expression=node.this))
        elif isinstance(node, exp.In):
            node.set("expressions", node.expressions[::-1])
        elif isinstance(node, exp.Table) and node.name.lower() not in ctes and not node.args.get("joins"):
            alias = node.args.get("alias") or exp.TableAlias(this=node.this.copy())
            node.replace(exp.Subquery(this=exp.select("*").from_(exp.Table(this=node.this)), alias=alias))
    return copy.sql("duckdb")


REWRITES: Final[dict[str, Callable[[exp.Expr], str]]] = {"reformatted": reformatted, "refactored": refactored}


def mutants(query: exp.Expr, chance: Random) -> Iterator[str]:
    """The query with one small change each, in random order. Some are invalid, and some change nothing."""
    nodes = list(query.dfs())
    columns = [node for node in nodes if isinstance(node, exp.Column) and not node.is_star]
    changes = [(place, new) for place, node in enumerate(nodes) for new in _changes(node, columns, chance)]
    chance.shuffle(changes)
    for place, new in changes:
        copy = query.copy()
        list(copy.dfs())[place].replace(changed := new())
        yield (copy if place else changed).sql("duckdb")


def _changes(node: exp.Expr, columns: list[exp.Column], chance: Random) -> Iterator[Callable[[], exp.Expr]]:
    def having(**args: object) -> Callable[[], exp.Expr]:
        return lambda: type(node)(**{**node.copy().args, **args})

    if type(node) in _SWAPS:
        yield lambda: _SWAPS[type(node)](**node.copy().args)
    if isinstance(node, exp.Connector | exp.Add | exp.Mul | exp.Not | exp.Coalesce):
        yield node.this.copy
    if isinstance(node, exp.Sub | exp.Div | exp.Except):
        yield having(this=node.expression.copy(), expression=node.this.copy())
    if isinstance(node, exp.Exists | exp.In | exp.Between | exp.Like | exp.Is):
        yield lambda: exp.not_(node)
    if isinstance(node, exp.In | exp.Group | exp.Rollup | exp.Order) and len(node.expressions) > 1:
        yield having(expressions=[part.copy() for part in node.expressions[1:]])
    if isinstance(node, exp.Sum | exp.Avg | exp.Count) and isinstance(node.this, exp.Column):
        yield having(this=exp.Distinct(expressions=[node.this.copy()]))
    match node:
        case exp.Literal() if node.is_int:
            yield having(this=str(int(node.name) + 1))
        case exp.Literal() if node.name:
            last = node.name[-1]
            yield having(
                this=node.name[:-1] + (str(int(last) % 8 + 1) if last.isdecimal() else last.swapcase())
            )
        case exp.Column() if not node.is_star:
            # The same name in another table is the likeliest to be confused.
            twins = [other for other in columns if other.name == node.name and other.table != node.table]
            yield chance.choice(twins or columns).copy
        case exp.Select():
            yield having(distinct=None if node.args.get("distinct") else exp.Distinct())
        case exp.SetOperation():
            yield having(distinct=not node.args.get("distinct"))
        case exp.Join() if node.args.get("on"):
            yield having(side=_SIDES[node.side], kind=None)
        case exp.Ordered():
            yield having(desc=not node.args.get("desc"))
            yield having(nulls_first=not node.args.get("nulls_first"))
        case exp.Window() if node.args.get("partition_by"):
            yield having(partition_by=[key.copy() for key in node.args["partition_by"][1:]])
