"""Follows a column through CTEs and subqueries, to the first expression that differs between versions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Final

from sqlglot import exp

from planner.domain.model import Model

_DEEPEST: Final = 60
"""How many steps are followed. Past them, a finding shows the outer expression."""


@dataclass(frozen=True, slots=True)
class WrittenExpression:
    """An expression, and the select list that holds it."""

    name: str
    expression: exp.Expr
    select: exp.Select
    position: int | None = None
    """Set within a set operation, whose later branches need not name their columns."""
    table: str = ""
    """Set where the expression is a column of this stored table."""
    via: frozenset[str] = frozenset()
    """The names by which it was passed outward unchanged."""


Pair = tuple[WrittenExpression, WrittenExpression]


def query_of(model: Model | None) -> exp.Expr | None:
    if model is None:
        return None
    return model.logic.written or model.logic.query


def cte_of(node: exp.Expr) -> str:
    cte = node.find_ancestor(exp.CTE)
    return cte.alias if cte else ""


def branches(query: exp.Expr) -> list[exp.Select]:
    found, pending = [], [query]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Select):
            found.append(node)
        elif isinstance(node, exp.SetOperation):
            pending += [node.expression, node.this]
        elif isinstance(node, exp.Subquery):
            pending.append(node.this)
    return found


def outline(expression: exp.Expr) -> tuple[object, ...]:
    """Equal for expressions that differ only in quotes, comments and the aliases of tables."""
    parts: list[object] = []
    for node in expression.dfs(prune=lambda node: isinstance(node, exp.Column | exp.TableAlias)):
        if isinstance(node, exp.Column | exp.Identifier):
            parts.append(node.name.lower())
        elif not isinstance(node, exp.TableAlias):
            plain = [(key, arg) for key, arg in node.args.items() if not isinstance(arg, exp.Expr | list)]
            parts.append((node.key, *sorted((key, str(arg)) for key, arg in plain if arg)))
    return tuple(parts)


@dataclass(frozen=True)
class _Scope:
    """A select, indexed by name."""

    positions: dict[str, int]
    stars: list[exp.Expr]
    sources: dict[str, exp.Expr]
    """By alias: a stored table, or the query of a CTE or subquery."""


@dataclass
class _Version:
    scopes: dict[int, _Scope] = field(default_factory=dict)
    outputs: dict[tuple[int, str], list[WrittenExpression]] = field(default_factory=dict)

    def output(self, query: exp.Expr, name: str, depth: int = 0) -> list[WrittenExpression]:
        """What computes this column of `query`: one definition for each branch."""
        key = id(query), name.lower()
        if key not in self.outputs and depth < _DEEPEST:
            # A recursive CTE finds this entry and stops.
            self.outputs[key] = []
            selects = branches(query)
            position = self._scope(selects[0]).positions.get(name.lower()) if len(selects) > 1 else None
            found = [part for select in selects for part in self._item(select, name, position, depth + 1)]
            self.outputs[key] = list({id(part.expression): part for part in found}.values())
        return self.outputs.get(key, [])

    def origin(self, column: exp.Column, user: WrittenExpression, depth: int = 0) -> list[WrittenExpression]:
        """What computes a column that `user` reads. A stored column is its own origin."""
        scope, name = self._scope(user.select), column.name.lower()
        sources = [source for alias, source in scope.sources.items() if column.table.lower() in ("", alias)]
        for source in sources:
            if inner := self.output(source, name, depth):
                return [
                    replace(user, expression=column, table=part.table)
                    if part.table and len(inner) == 1 and part.expression.name.lower() == name
                    else replace(part, via=part.via | {name})
                    for part in inner
                ]
        if not column.table and name != user.name.lower() and name in scope.positions:
            return self.output(user.select, name, depth) or [replace(user, expression=column)]
        table = sources[0].name.lower() if len(sources) == 1 and isinstance(sources[0], exp.Table) else ""
        return [replace(user, expression=column, table=table)]

    def _item(
        self, select: exp.Select, name: str, position: int | None, depth: int
    ) -> list[WrittenExpression]:
        scope = self._scope(select)
        index = scope.positions.get(name.lower()) if position is None or scope.stars else position
        if index is not None and index < len(select.expressions):
            expression = select.expressions[index].unalias()
        else:
            expression = _from_stars(scope.stars, name)
        if expression is None:
            return []
        own = WrittenExpression(name, expression, select, position)
        return self.origin(expression, own, depth) if isinstance(expression, exp.Column) else [own]

    def _scope(self, select: exp.Select) -> _Scope:
        if id(select) not in self.scopes:
            items = select.expressions
            clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
            self.scopes[id(select)] = _Scope(
                {item.output_name.lower(): index for index, item in enumerate(items)},
                [item for item in items if isinstance(item, exp.Star | exp.Column) and item.is_star],
                {
                    part.this.alias_or_name.lower(): cte_query(part.this) or part.this
                    for part in clauses
                    if part
                },
            )
        return self.scopes[id(select)]


def _from_stars(stars: list[exp.Expr], name: str) -> exp.Expr | None:
    for item in stars:
        for replacement in (item if isinstance(item, exp.Star) else item.this).args.get("replace") or ():
            if replacement.alias.lower() == name.lower():
                return replacement.unalias()  # type: ignore[no-any-return]
    if not stars:
        return None
    return exp.column(name, table=stars[0].text("table") or None if len(stars) == 1 else None)


def cte_query(source: exp.Expr) -> exp.Expr | None:
    """The query of the CTE that a table's name stands for, if it does."""
    if not isinstance(source, exp.Table) or source.db:
        return None
    node = source.parent
    while node:
        for cte in node.ctes if isinstance(node, exp.Query) else ():
            if cte.alias.lower() == source.name.lower():
                query: exp.Expr = cte.this
                return query
        node = node.parent
    return None


@dataclass
class Tracer:
    """Traces columns through two versions of a query, and caches each step so that all cost one pass."""

    old_query: exp.Expr | None
    new_query: exp.Expr | None
    _old: _Version = field(default_factory=_Version)
    _new: _Version = field(default_factory=_Version)
    _partings: dict[tuple[int, int], tuple[Pair, Pair | None]] = field(default_factory=dict)

    def old(self, name: str) -> list[WrittenExpression]:
        return self._old.output(self.old_query, name) if self.old_query else []

    def new(self, name: str) -> list[WrittenExpression]:
        return self._new.output(self.new_query, name) if self.new_query else []

    def parting(
        self, olds: list[WrittenExpression], news: list[WrittenExpression], depth: int = 0
    ) -> Pair | None:
        """The outermost expressions that differ, among these and all that they read."""
        for old, new in zip(olds, news, strict=False):
            # The pair is kept with its answer, so that no other expression can take over its ids.
            key = id(old.expression), id(new.expression)
            if key not in self._partings and depth < _DEEPEST:
                self._partings[key] = (old, new), None
                self._partings[key] = (old, new), self._compare(old, new, depth + 1)
            if key in self._partings and (found := self._partings[key][1]):
                return found
        return None

    def _compare(self, old: WrittenExpression, new: WrittenExpression, depth: int) -> Pair | None:
        if outline(old.expression) != outline(new.expression):
            return _as_read_by(old, new), _as_read_by(new, old)
        if isinstance(old.expression, exp.Column):
            return (old, new) if old.table and new.table and old.table != new.table else None
        for was, now in zip(_columns(old.expression), _columns(new.expression), strict=False):
            if found := self.parting(self._old.origin(was, old), self._new.origin(now, new), depth):
                return (old, new) if found[1].expression is now else found
        return None


def _columns(expression: exp.Expr) -> list[exp.Column]:
    nodes = expression.dfs(prune=lambda node: isinstance(node, exp.Query))
    return [node for node in nodes if isinstance(node, exp.Column)]


def _as_read_by(definition: WrittenExpression, other: WrittenExpression) -> WrittenExpression:
    """`amount` rather than its formula, where the other version is `amount * 2`."""
    for column in _columns(other.expression):
        if column.name.lower() in definition.via - other.via:
            return replace(definition, expression=column)
    return definition


@lru_cache(maxsize=2)
def tracer(old: Model | None, new: Model | None) -> Tracer:
    return Tracer(query_of(old), query_of(new))
