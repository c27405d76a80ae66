"""Translates the FROM clause: tables, views, subqueries, VALUES and table functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Final

from sqlglot import exp

from planner.analysis.sql.dialects import VALUES_NAMES
from planner.analysis.sql.functions import SERIES, TABLE_FUNCTIONS, name_of
from planner.analysis.sql.meaning import EVERY_COLUMN, Catalog, Meaning, Slot, Table, table_key
from planner.analysis.sql.syntax import Obstacle, check
from planner.analysis.sql.terms.relation import Clause, Output, Outputs, Relation, Star
from planner.analysis.sql.terms.term import AGGREGATE, OVER, SPREAD, Input, Op, Term, atom, hashed, ref
from planner.analysis.sql.translate.expressions import Translator
from planner.analysis.sql.translate.joins import Sources, join, kind_of
from planner.analysis.sql.translate.names import NameLookups
from planner.analysis.sql.translate.operators import generate, union_all
from planner.analysis.sql.translate.scope import Binding, Frame, as_source, fold
from planner.analysis.sql.types.datatypes import type_of

# CTEs that each join the last one to itself would otherwise double a block at every step.
_MOST_ATOMS: Final = 24

NO_TABLES: Final = Relation()


@dataclass(frozen=True)
class Cte:
    """What was found in a CTE counts only once something reads it."""

    relation: Relation = NO_TABLES
    obstacles: tuple[str, ...] = ()
    unresolved: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Place:
    """Where a query stands: what it can see, and how the queries inside it are read."""

    catalog: Catalog
    findings: NameLookups
    read: Callable[[exp.Expr, Place], Relation]
    ctes: Mapping[str, Cte]
    frame: Frame | None = None

    @property
    def dialect(self) -> str:
        return self.findings.dialect

    def within(self, frame: Frame | None) -> Place:
        return Place(self.catalog, self.findings, self.read, self.ctes, frame)

    def translator(self, sources: Sources) -> Translator:
        scope = sources.scope(self.frame, self.dialect)
        translator = Translator(scope, self.findings, lambda node, frame: self.read(node, self.within(frame)))
        translator.order = sources.relation.order
        return translator


NOTHING: Final = Sources(NO_TABLES)


def from_clause(select: exp.Select, place: Place) -> Sources:
    clause = select.args.get("from_")
    sources = _source(clause.this, NOTHING, place) if clause else NOTHING
    sources = _joined(sources, select.args.get("joins") or (), place)
    for lateral in select.args.get("laterals") or ():
        kind = "left" if lateral.args.get("outer") else "inner"
        sources = join(sources, _source(lateral, sources, place), kind, None, place.translator)
    return sources


def _joined(sources: Sources, joins: Sequence[exp.Join], place: Place) -> Sources:
    after_comma = False
    for node in joins:
        kind = kind_of(node)
        if after_comma and (kind in ("right", "full") or node.method):
            raise Obstacle("a comma before a right, full or natural join")
        after_comma = after_comma or not any(value for key, value in node.args.items() if key != "this")
        if isinstance(node.this, exp.Lateral) and node.this.args.get("cross_apply") is False:
            kind = "left"
        sources = join(sources, _source(node.this, sources, place), kind, node, place.translator)
    return sources


def _source(node: exp.Expr, left: Sources, place: Place) -> Sources:
    check(node)
    inner = node.this if isinstance(node, exp.Subquery) else None
    if isinstance(inner, exp.Table):
        if node.alias or any(node.args.get(key) for key in ("order", "limit", "offset")):
            raise Obstacle("a bracketed join with a name or a clause of its own")
        return _source(inner, left, place)
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        path = tuple(fold(part.name, place.dialect) for part in node.parts)
        sources = _named(_table(node, path, place), node, path, place)
    else:
        # DuckDB lets any subquery see the sources on its left.
        sees_left = left.bindings and (place.dialect == "duckdb" or not isinstance(node, exp.Subquery))
        frame = Frame(left.scope(place.frame, place.dialect)) if sees_left else None
        relation, named = _computed(node, place.within(frame or place.frame))
        sources = _named(relation, named, (), place)
        if frame and frame.binds:
            sources = replace(sources, binds=tuple(frame.binds.values()))
    joins = node.args.get("joins")
    if joins and sources.binds:
        raise Obstacle("a lateral source in a bracketed join")
    return _joined(sources, joins, place) if joins else sources


def _table(node: exp.Table, path: tuple[str, ...], place: Place) -> Relation:
    if len(path) == 1 and (cte := place.ctes.get(path[0])):
        place.findings.unresolved |= cte.unresolved
        if cte.obstacles:
            raise Obstacle(cte.obstacles[0])
        return cte.relation
    key = table_key(node)
    source = place.catalog(key) or Table(key)
    if isinstance(source, Meaning):
        place.findings.draws |= source.draws
        return source.relation
    if place.dialect not in source.relations:
        source.relations[place.dialect] = scan(source, place.dialect)
    return source.relations[place.dialect]


def scan(table: Table, dialect: str) -> Relation:
    rows = frozenset({Input(table.key, None)})
    owner = atom(Term(Op.TABLE, data=table.key, inputs=rows))

    def read(slot: Slot) -> Term:
        kind = type_of(slot.type, dialect)
        inputs = frozenset({Input(table.key, slot.key)})
        shape = hashed(ascii((table.key, slot.key)).encode())
        data = (table.key, slot.key, kind and (kind.name, kind.sizes))
        return ref(owner, Term(Op.SLOT, data=data, type=kind, inputs=inputs, shape=shape, note=slot))

    outputs: Outputs
    if table.columns is None:
        everything = ref(owner, Term(Op.NAMED, data=(EVERY_COLUMN, table.key), inputs=rows))
        outputs = (Star(everything, cache(lambda name: read(Slot(name)))),)
    else:
        outputs = tuple(Output(name, read(slot)) for name, slot in table.columns.items())
    return Relation((owner,), outputs=outputs).noting(Clause.SOURCE, owner.inner[0].shape)


def _computed(node: exp.Expr, place: Place) -> tuple[Relation, exp.Expr]:
    """The rows of a source that is no table, and the node that has its alias."""
    named = node
    if isinstance(node, exp.Lateral | exp.Table):
        node = node.this
        named = named if named.args.get("alias") else node
    if isinstance(node, exp.Query | exp.Values):
        return place.read(node, place), named
    return _function(node, named, place), named


def values(node: exp.Values, place: Place) -> Relation:
    translator = place.translator(NOTHING)
    prefix, first = VALUES_NAMES.get(place.dialect, ("_col_", 0))
    rows = []
    for row in node.expressions:
        terms = [translator.term(cell) for cell in (row.expressions if isinstance(row, exp.Tuple) else [row])]
        if any(term.marks & (AGGREGATE | OVER | SPREAD) for term in terms):
            raise Obstacle("an aggregate, a window or an UNNEST in VALUES")
        rows.append(Relation(outputs=tuple(Output(f"{prefix}{i}", t) for i, t in enumerate(terms, first))))
    return replace(union_all(rows, place.dialect, "values"), loose=place.dialect != "duckdb")


def _function(node: exp.Expr, named: exp.Expr, place: Place) -> Relation:
    translator = place.translator(NOTHING)
    if isinstance(node, exp.Unnest):
        check(node)
        arrays = [translator.term(array) for array in node.expressions]
        call = Term(Op.NAMED, arrays, ("unnest", bool(node.args.get("offset"))))
    elif name_of(node) in TABLE_FUNCTIONS:
        # DuckDB takes a name in these arguments for a string.
        translator.scope.loose = True
        call = translator.generic(node)
    else:
        raise Obstacle(f"the table function {name_of(node).upper()}")
    if call.marks & (AGGREGATE | OVER | SPREAD):
        raise Obstacle("an aggregate, a window or an UNNEST among a table function's arguments")
    is_unnest = isinstance(node, exp.Unnest | exp.Explode)
    relation, owner = generate(Relation(), [call], Clause.UNNEST if is_unnest else Clause.SOURCE)

    def column(label: object) -> Term:
        return Term(Op.ELEMENT, (owner, call), label)

    names = named.alias_column_names
    outputs: list[Output | Star] = [Output(name, column(position)) for position, name in enumerate(names)]
    offset = node.args.get("offset") if isinstance(node, exp.Unnest) else None
    if isinstance(offset, exp.Identifier):
        outputs.append(Output(offset.name, column(("offset", len(names)))))
    one_column = name_of(node) in SERIES | {"range"} or (isinstance(node, exp.Unnest) and len(call.args) == 1)
    if names and one_column and offset is not True:
        # Elsewhere the fields of an unnested struct can be columns too.
        return replace(relation, outputs=tuple(outputs), loose=place.dialect != "duckdb")
    rest = Star(column(("rest", len(names))), cache(lambda name: column((name, named.alias == name))))
    return replace(relation, outputs=(*outputs, rest))


def _named(relation: Relation, node: exp.Expr, path: tuple[str, ...], place: Place) -> Sources:
    if len(relation.atoms) > _MOST_ATOMS:
        relation = relation.wrapped()[0]
    outputs = as_source(renamed(relation.outputs, node.alias_column_names), place.dialect)
    if node.alias:
        path = (fold(node.alias, place.dialect),)
    elif isinstance(node, exp.Func) and not isinstance(node, exp.Unnest):
        path = (name_of(node).lower(),)
    nameless = not path and place.dialect == "duckdb" and not isinstance(node, exp.Subquery)
    relation = replace(relation, outputs=outputs, loose=relation.loose or nameless)
    return Sources(relation, (Binding(path, outputs, place.dialect),))


def renamed(outputs: Outputs, names: Sequence[str]) -> Outputs:
    """Gives a list of names, as in `t(x, y)`, to the first columns."""
    if not names:
        return outputs
    first = outputs[: len(names)]
    if len(first) < len(names) or any(isinstance(output, Star) for output in first):
        raise Obstacle("a list of names for columns that are not known")
    return (
        *(Output(name, output.term) for name, output in zip(names, first, strict=True)),
        *outputs[len(names) :],
    )
