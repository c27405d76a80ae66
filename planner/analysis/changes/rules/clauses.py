"""Finds the written clauses behind a change of rows, to quote them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Final

from sqlglot import exp

from planner.analysis.changes.locate import file_of
from planner.analysis.changes.rules.rule import Remark
from planner.analysis.changes.rules.trace import (
    WrittenExpression,
    branches,
    cte_of,
    cte_query,
    outline,
    query_of,
    tracer,
)
from planner.analysis.changes.rules.wording import listed, shown
from planner.analysis.sql import Clause
from planner.domain.model import Model

NOUNS: Final = {
    Clause.SOURCE: "A source",
    Clause.JOIN: "A join",
    Clause.FILTER: "A filter",
    Clause.GROUPING: "A grouping",
    Clause.HAVING: "A HAVING condition",
    Clause.DISTINCT: "A DISTINCT",
    Clause.QUALIFY: "A QUALIFY condition",
    Clause.SET_OPERATION: "A set operation",
    Clause.LIMIT: "A limit",
    Clause.UNNEST: "An UNNEST",
}
_MOST_REMARKS: Final = 10
_ANYWHERE: Final = ("select", "from", "join")
_CONDITIONS: Final = {Clause.FILTER: "where", Clause.HAVING: "having", Clause.QUALIFY: "qualify"}


@dataclass(frozen=True, slots=True)
class _Written:
    """One clause of the query."""

    owner: exp.Expr
    keywords: tuple[str, ...]
    """What it can start with in the file."""
    text: str
    parts: tuple[exp.Expr, ...]
    """Its conditions or keys, in no order that matters."""
    head: object = None
    """The rest of what tells it from another clause."""

    @property
    def key(self) -> object:
        return self.head, frozenset(map(_part_key, self.parts))


@lru_cache(maxsize=1)
def clause_remarks(old: Model, new: Model, differing: tuple[Clause, ...]) -> dict[Clause, list[Remark]]:
    """Remarks on the written clauses behind the kinds of clause that the analysis found to differ.

    A clause that reads as before is left out when another one explains it, as a new source does for a filter.
    """
    found = {clause: _rewritten(old, new, clause) or _redefined(old, new, clause) for clause in differing}
    conditions = {Clause.JOIN, *_CONDITIONS}
    if any(not found[clause] for clause in conditions.intersection(differing)):
        # The analysis files a condition by what it reads, wherever it is written.
        found |= {clause: _rewritten(old, new, clause) for clause in conditions.difference(differing)}
    if found.get(Clause.JOIN):
        # A new join already names its table.
        found[Clause.SOURCE] = [
            remark for remark in found.get(Clause.SOURCE, ()) if remark.old and remark.new
        ]
    if any(found.values()):
        return found
    return {clause: [_reworded(old, new, clause)] for clause in differing}


def _rewritten(old: Model, new: Model, clause: Clause) -> list[Remark]:
    olds, news = list(_written(old, clause)), list(_written(new, clause))
    pairs = _paired(_without(olds, news), _without(news, olds))
    return [_remark(was, now, new, NOUNS[clause]) for was, now in islice(pairs, _MOST_REMARKS)]


def _redefined(old: Model, new: Model, clause: Clause) -> list[Remark]:
    """A clause that reads as before, over a column that is computed differently."""
    for was, now in zip(_written(old, clause), _written(new, clause), strict=False):
        if not (isinstance(was.owner, exp.Select) and isinstance(now.owner, exp.Select)):
            continue
        before = {outline(part): part for part in was.parts}
        for part in now.parts:
            if (twin := before.get(outline(part))) is None:
                continue
            # In parentheses, a bare column is followed to its definition like any other that is read.
            olds, news = (
                [WrittenExpression("", exp.paren(twin), was.owner)],
                [WrittenExpression("", exp.paren(part), now.owner)],
            )
            pair = tracer(old, new).parting(olds, news)
            if pair and pair[1].name:
                inner, text = pair[1], shown(pair[1].expression, new)
                line = file_of(new).column(inner.name, text, cte_of(inner.select), inner.position)
                message = f"{NOUNS[clause]} depends on {inner.name}, which is computed differently."
                return [Remark(message, line, shown(pair[0].expression, old), text)]
    return []


def _reworded(old: Model, new: Model, clause: Clause) -> Remark:
    """The last resort, where only the tables behind the aliases can differ."""
    for was, now in zip(_written(old, clause), _written(new, clause), strict=False):
        if was.text != now.text:
            return _remark(was, now, new, NOUNS[clause])
    return Remark(f"{NOUNS[clause]} changed.")


def _part_key(part: exp.Expr) -> object:
    if isinstance(part, exp.EQ):
        return frozenset({outline(part.this), outline(part.expression)})
    return outline(part)


def _without(clauses: list[_Written], others: list[_Written]) -> list[_Written]:
    unmatched, left = Counter(other.key for other in others), []
    for clause in clauses:
        key = clause.key
        unmatched[key] -= 1
        if unmatched[key] < 0:
            left.append(clause)
    return left


def _paired(gone: list[_Written], come: list[_Written]) -> Iterator[tuple[_Written | None, _Written | None]]:
    """Pairs removed clauses with added ones: first within each CTE, then the rest in order."""
    gone, strays = list(gone), []
    for now in come:
        cte = cte_of(now.owner)
        index = next((index for index, was in enumerate(gone) if cte_of(was.owner) == cte), None)
        if index is None:
            strays.append(now)
        else:
            yield gone.pop(index), now
    yield from zip_longest(gone, strays)


def _remark(was: _Written | None, now: _Written | None, model: Model, noun: str) -> Remark:
    if now is None:
        return Remark(f"{noun} was removed.", old=was.text if was else None)
    known = {_part_key(part) for part in was.parts} if was else set()
    fresh = [part for part in now.parts if _part_key(part) not in known]
    has_conditions = was and now.keywords[0] in (*_CONDITIONS.values(), "join") and was.head == now.head
    part = shown(fresh[0], model) if fresh and (has_conditions or now.keywords == _ANYWHERE) else ""
    line = file_of(model).clause(now.keywords, now.text, cte_of(now.owner), part)
    return Remark(f"{noun} {'changed' if was else 'was added'}.", line, was.text if was else None, now.text)


def _written(model: Model, clause: Clause) -> Iterator[_Written]:
    query = query_of(model)
    for node in query.dfs() if query else ():
        if isinstance(node, exp.Select | exp.SetOperation | exp.Subquery):
            yield from _of_query(node, clause, model)


def _of_query(node: exp.Query, clause: Clause, model: Model) -> Iterator[_Written]:
    def spelled(*parts: exp.Expr | None, between: str = ", ") -> str:
        return between.join(shown(part, model) for part in parts if part)

    args = node.args
    joins: list[exp.Join] = args.get("joins") or []
    if clause in _CONDITIONS and (found := args.get(_CONDITIONS[clause])):
        yield _Written(node, (_CONDITIONS[clause],), spelled(found), _conjuncts(found.this))
    elif clause is Clause.JOIN:
        for join in joins:
            parts = (*_conjuncts(join.args.get("on")), *(join.args.get("using") or ()))
            head = join.side, join.method, join.kind if join.kind not in ("INNER", "OUTER") else ""
            yield _Written(node, ("join",), spelled(join), parts, head)
    elif clause is Clause.SOURCE:
        for part in filter(None, [args.get("from_"), *joins]):
            source = part.this
            if isinstance(source, exp.Table | exp.Values) and not cte_query(source):
                yield _Written(node, ("from", "join"), spelled(source), (source,))
    elif clause is Clause.GROUPING and (group := args.get("group")):
        keys = _group_keys(node, group)
        text = (
            f"GROUP BY {spelled(*keys)}"
            if keys and (group.expressions or group.args.get("all"))
            else spelled(group)
        )
        yield _Written(node, ("group",), text, keys)
    elif clause is Clause.DISTINCT and isinstance(distinct := args.get("distinct"), exp.Distinct):
        if on := distinct.args.get("on"):
            order = args.get("order")
            yield _Written(
                node, ("select",), spelled(distinct, order, between=" "), (on, *filter(None, [order]))
            )
        else:
            items = tuple(item.unalias() for item in node.expressions)
            yield _Written(node, ("select",), f"DISTINCT {spelled(*items)}", items)
    elif clause is Clause.SET_OPERATION and isinstance(node, exp.SetOperation):
        yield _set_operation(node)
    elif clause is Clause.LIMIT and (args.get("limit") or args.get("offset")):
        parts = tuple(filter(None, map(args.get, ("order", "limit", "offset"))))
        yield _Written(node, ("limit", "offset", "fetch", "order"), spelled(*parts, between=" "), parts)
    elif clause is Clause.UNNEST:
        for inner in node.dfs(prune=lambda inner: inner is not node and isinstance(inner, exp.Query)):
            if isinstance(inner, exp.Unnest | exp.Explode):
                yield _Written(node, _ANYWHERE, spelled(inner), (inner,))


def _conjuncts(condition: exp.Expr | None) -> tuple[exp.Expr, ...]:
    if condition is None:
        return ()
    condition = condition.unnest()
    return tuple(condition.flatten()) if isinstance(condition, exp.And) else (condition,)


def _group_keys(select: exp.Query, group: exp.Group) -> tuple[exp.Expr, ...]:
    items = [item.unalias() for item in select.expressions]
    if group.args.get("all"):
        return tuple(item for item in items if not item.find(exp.AggFunc, exp.Window))
    by_ordinal = {str(position): item for position, item in enumerate(items, 1)}
    return tuple(by_ordinal.get(key.name, key) if key.is_int else key for key in group.iter_expressions())


def _set_operation(node: exp.SetOperation) -> _Written:
    text = node.key.upper() + ("" if node.args.get("distinct") else " ALL")
    if node.args.get("by_name"):
        text += " BY NAME"
    if text != "UNION ALL":
        # Every column takes part in deciding which rows are the same.
        first = branches(node)[:1]
        text += f" over {listed(item.output_name or '?' for select in first for item in select.expressions)}"
    return _Written(node, (node.key,), text, (), text)
