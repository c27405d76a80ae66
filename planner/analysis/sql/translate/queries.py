"""Translates a query of any form: WITH, set operations, brackets, VALUES and SELECT."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from sqlglot import exp

from planner.analysis.sql.syntax import Obstacle, check, unknown
from planner.analysis.sql.terms.relation import Clause, Relation
from planner.analysis.sql.terms.term import AGGREGATE, OVER, SPREAD, Op, Term
from planner.analysis.sql.translate import operators
from planner.analysis.sql.translate.joins import Sources
from planner.analysis.sql.translate.scope import Frame, fold
from planner.analysis.sql.translate.selects import limited, select, sort_keys
from planner.analysis.sql.translate.sources import Cte, Place, renamed, values

_ENDINGS = ("with_", "order", "limit", "offset")


def read(node: exp.Expr, place: Place) -> Relation:
    check(node)
    if clause := node.args.get("with_"):
        place = _with(clause, place)
    match node:
        case exp.Select():
            return select(node, place)
        case exp.Subquery():
            relation = read(node.this, place)
        case exp.SetOperation():
            relation = _set_operation(node, place)
        case exp.Values():
            return values(node, place)
        case _:
            raise unknown(type(node).__name__)
    if not any(node.args.get(key) for key in _ENDINGS[1:]):
        return relation
    # An ORDER BY here may also name a column of any branch.
    reader = place.translator(Sources(replace(relation, loose=True)))
    if keys := sort_keys(node, relation.outputs, reader):
        if any(key.marks & (AGGREGATE | OVER | SPREAD) for key in keys):
            raise Obstacle("an aggregate, a window or an UNNEST in the ORDER BY of a set operation")
        relation = replace(relation, order=(Term(Op.LIST, keys), *relation.order))
    return limited(relation, node, reader)


def _with(clause: exp.With, place: Place) -> Place:
    check(clause)
    recursive = Cte(obstacles=("a recursive CTE",))
    names = [fold(cte.alias, place.dialect) for cte in clause.expressions]
    ctes = dict(place.ctes)
    # Engines disagree on whether a CTE can see those that follow it.
    ahead = Cte(obstacles=("a CTE that is read before it is defined",))
    ctes.update(dict.fromkeys(names, recursive if clause.args.get("recursive") else ahead))
    for name, cte in zip(names, clause.expressions, strict=True):
        # Some engines need no RECURSIVE to let a union read itself.
        if isinstance(cte.this.unnest(), exp.SetOperation) and place.dialect not in ("duckdb", "postgres"):
            ctes[name] = recursive
        elif ctes[name] is ahead:
            del ctes[name]
            if name in place.ctes:
                ctes[name] = place.ctes[name]
        ctes[name] = _cte(cte, replace(place, ctes=ctes))
    return replace(place, ctes=ctes)


def _cte(node: exp.CTE, place: Place) -> Cte:
    findings = replace(place.findings, obstacles=[], unresolved=set())
    frame = Frame(place.frame.outer) if place.frame else None
    relation = Relation()
    try:
        check(node)
        relation = read(node.this, replace(place, findings=findings, frame=frame))
        relation = replace(relation, outputs=renamed(relation.outputs, node.alias_column_names))
        if frame and frame.binds:
            raise Obstacle("a CTE that reads a column of an outer query")
    except Obstacle as obstacle:
        findings.obstacles.append(str(obstacle))
    return Cte(relation, tuple(findings.obstacles), frozenset(findings.unresolved))


def _set_operation(node: exp.SetOperation, place: Place) -> Relation:
    """A chain is as deep as it is long, so it is read from its first branch on, without recursion."""

    def form(operation: exp.Expr) -> tuple[object, ...]:
        return operation.key, bool(operation.args.get("distinct")), bool(operation.args.get("by_name"))

    links = [node]
    while isinstance(left := links[-1].this, exp.SetOperation):
        if isinstance(links[-1], exp.Intersect) and not isinstance(left, exp.Intersect):
            raise Obstacle("an INTERSECT after another set operation, with no brackets")
        if any(left.args.get(key) for key in _ENDINGS):
            break
        check(left)
        links.append(left)
    if any(isinstance(link.expression, exp.SetOperation) for link in links):
        raise Obstacle("a set operation on the right of another, with no brackets")
    relation, first = read(left, place), left
    for (kind, is_distinct, by_name), group in groupby(reversed(links), form):
        run = list(group)
        operands, first = [first, *(link.expression for link in run)], run[-1]
        if kind != "union":
            for link in run:
                name = link.key if is_distinct else f"{link.key} all"
                relation = operators.subtract(name, relation, read(link.expression, place))
            continue
        branches = [relation, *(read(link.expression, place) for link in run)]
        if by_name:
            branches = operators.by_name(branches, place.dialect)
        # An engine may merge a union with those that are its operands, and convert all their values at once.
        nested = [form(inner) if isinstance(inner := o.unnest(), exp.Union) else None for o in operands]
        nesting = repr((is_distinct, by_name, nested)) if any(nested) or (by_name and len(run) > 1) else ""
        relation = operators.union_all(branches, place.dialect, nesting=nesting)
        if is_distinct:
            relation = operators.distinct(relation, Clause.SET_OPERATION)
    return relation
