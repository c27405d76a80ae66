"""Finds the written clauses behind a change of rows, to quote them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Final

from sqlglot import exp

from planner.changes.locate import file_of
from planner.changes.rules.rule import Remark
from planner.changes.rules.trace import Definition, branches, cte_of, cte_query, outline, query_of, tracer
from planner.changes.rules.wording import listed, shown
from planner.domain.model import Model
from planner.sql import Clause

_MOST_REMARKS: Final = 10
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


def clause_remarks(old: Model, new: Model, clause: Clause, noun: str) -> list[Remark]:
    """One remark for each clause of this kind that reads differently, or that reads a column which does."""
    olds, news = list(_written(old, clause)), list(_written(new, clause))
    gone, come = _without(olds, news), _without(news, olds)
    remarks = [_remark(was, now, new, noun) for was, now in islice(_paired(gone, come), _MOST_REMARKS)]
    return remarks or list(islice(_through_columns(olds, news, old, new, noun), 1))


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
    """Those of one CTE first, then the rest in order."""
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
    part = shown(fresh[0], model) if fresh and has_conditions else ""
    line = file_of(model).clause(now.keywords, now.text, cte_of(now.owner), part)
    return Remark(f"{noun} {'changed' if was else 'was added'}.", line, was.text if was else None, now.text)


def _through_columns(
    olds: list[_Written], news: list[_Written], old: Model, new: Model, noun: str
) -> Iterator[Remark]:
    for was, now in zip(olds, news, strict=False):
        if not (isinstance(was.owner, exp.Select) and isinstance(now.owner, exp.Select)):
            continue
        before = {outline(part): part for part in was.parts}
        for part in now.parts:
            if (twin := before.get(outline(part))) is None:
                continue
            # In parentheses, a bare column is followed to its definition like any other that is read.
            sides = [[Definition("", exp.paren(p), s)] for p, s in ((twin, was.owner), (part, now.owner))]
            pair = tracer(old, new).parting(sides[0], sides[1])
            if pair and pair[1].name:
                inner, text = pair[1], shown(pair[1].expression, new)
                line = file_of(new).column(inner.name, text, cte_of(inner.select), inner.position)
                message = f"{noun} depends on {inner.name}, which is computed differently."
                yield Remark(message, line, shown(pair[0].expression, old), text)
        if was.text != now.text:
            yield _remark(was, now, new, noun)


def _written(model: Model, clause: Clause) -> Iterator[_Written]:
    query = query_of(model)
    for node in query.dfs() if query else ():
        if isinstance(node, exp.Select | exp.SetOperation | exp.Subquery):
            yield from _of_query(node, clause, model)


def _of_query(node: exp.Query, clause: Clause, model: Model) -> Iterator[_Written]:
    def said(*parts: exp.Expr | None, between: str = ", ") -> str:
        return between.join(shown(part, model) for part in parts if part)

    args = node.args
    joins: list[exp.Join] = args.get("joins") or []
    if clause in _CONDITIONS and (found := args.get(_CONDITIONS[clause])):
        yield _Written(node, (_CONDITIONS[clause],), said(found), _conjuncts(found.this))
    elif clause is Clause.JOIN:
        for join in joins:
            parts = (*_conjuncts(join.args.get("on")), *(join.args.get("using") or ()))
            head = join.side, join.method, join.kind if join.kind not in ("INNER", "OUTER") else ""
            yield _Written(node, ("join",), said(join), parts, head)
    elif clause is Clause.SOURCE:
        for part in filter(None, [args.get("from_"), *joins]):
            source = part.this
            if isinstance(source, exp.Table | exp.Values) and not cte_query(source):
                yield _Written(node, ("from", "join"), said(source), (source,))
    elif clause is Clause.GROUPING and (group := args.get("group")):
        keys = _group_keys(node, group)
        text = (
            f"GROUP BY {said(*keys)}"
            if keys and (group.expressions or group.args.get("all"))
            else said(group)
        )
        yield _Written(node, ("group",), text, keys)
    elif clause is Clause.DISTINCT and (distinct := args.get("distinct")):
        if on := distinct.args.get("on"):
            order = args.get("order")
            yield _Written(
                node, ("select",), said(distinct, order, between=" "), (on, *filter(None, [order]))
            )
        else:
            items = tuple(item.unalias() for item in node.expressions)
            yield _Written(node, ("select",), f"DISTINCT {said(*items)}", items)
    elif clause is Clause.SET_OPERATION and isinstance(node, exp.SetOperation):
        yield _set_operation(node)
    elif clause is Clause.LIMIT and (args.get("limit") or args.get("offset")):
        parts = tuple(filter(None, map(args.get, ("order", "limit", "offset"))))
        yield _Written(node, ("limit", "offset", "fetch", "order"), said(*parts, between=" "), parts)
    elif clause is Clause.UNNEST:
        for inner in node.dfs(prune=lambda inner: inner is not node and isinstance(inner, exp.Query)):
            if isinstance(inner, exp.Unnest | exp.Explode):
                yield _Written(node, ("select", "from", "join"), said(inner), (inner,))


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
