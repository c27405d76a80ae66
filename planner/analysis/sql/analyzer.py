"""Turns a query into its meaning, and that into the meaning of the table or view that stores it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from sqlglot import ErrorLevel, exp

from planner.analysis.sql import time_macros
from planner.analysis.sql.brackets import Misbracketed, as_run
from planner.analysis.sql.meaning import Catalog, Column, Meaning, Rows, Source, Table, table_key
from planner.analysis.sql.parsing import casing_of, lost_within
from planner.analysis.sql.syntax import TOO_DEEP, Obstacle
from planner.analysis.sql.terms.algebra import STORED, cast, unfixed
from planner.analysis.sql.terms.relation import Clause, Output, Outputs, Relation, Star, whole
from planner.analysis.sql.terms.term import BATCH, Op, Term, Written, atom, atoms_of, conjuncts_of, ref
from planner.analysis.sql.translate.names import NameLookups
from planner.analysis.sql.translate.queries import read
from planner.analysis.sql.translate.scope import Binding, as_source, fold
from planner.analysis.sql.translate.sources import Place, scan
from planner.analysis.sql.types.datatypes import Type, type_of


def analyze(query: exp.Expr, catalog: Catalog, dialect: str) -> Meaning:
    """The meaning of a query whose identifiers are normalized. It is opaque where it is not understood.

    >>> old = analyze(parse_one("SELECT id FROM t WHERE x > 1"), Table, "duckdb")
    >>> new = analyze(parse_one("WITH c AS (SELECT id FROM t WHERE 1 < x) SELECT id FROM c"), Table, "duckdb")
    >>> old.rows.fingerprint == new.rows.fingerprint
    True
    """
    findings = NameLookups(dialect, casing=casing_of(query))
    try:
        try:
            relation = read(query, Place(catalog, findings, read, {}))
        except Misbracketed:
            # The engine runs the text, so the text decides.
            findings = NameLookups(dialect, is_reparsed=True, casing=findings.casing)
            relation = read(as_run(query, dialect), Place(catalog, findings, read, {}))
            if lost := lost_within(query):
                relation = relation.where(Term(Op.NAMED, data=("written with", *filter(None, lost))))
        if not findings.obstacles:
            return _meaning(relation, findings.draws)
    except Obstacle as obstacle:
        findings.obstacles.append(str(obstacle))
    except RecursionError:
        findings.obstacles.append(TOO_DEEP)
    except Exception:
        # A macro can leave a tree of any form, and sqlglot cannot write every tree that it parses.
        findings.obstacles.append("syntax of an unexpected form")
    times = [time_macros.parts(node.name) for node in query.find_all(exp.Placeholder)]
    marks = BATCH if any(time and time[0] != "execution" for time in times) else 0
    sources = _sources(query, catalog, dialect)
    text = repr((_text(query, dialect), lost_within(query), findings.casing))
    meaning = _opaque(text, findings.obstacles[0], sources, _names(query), marks)
    return replace(meaning, unresolved=frozenset(findings.unresolved))


def opaque(text: str, obstacle: str, sources: Mapping[str, Source], names: Sequence[str] | None) -> Meaning:
    """The meaning of code that may do anything with everything that its sources have."""
    return _opaque(text, obstacle, sources, names, BATCH)


def as_stored(meaning: Meaning, columns: Mapping[str, exp.DataType | None], dialect: str) -> Meaning:
    """What SQLMesh stores: these columns, picked by name and cast to these types."""
    relation = meaning.relation
    given = Binding((), as_source(relation.outputs, dialect), dialect)
    outputs = []
    for name, declared in columns.items():
        kind = type_of(declared, dialect)
        if found := given.find(fold(name, dialect)):
            term = _stored_as(found.term, kind, dialect) if kind else found.term
        else:
            hidden = (whole(relation.outputs),) if relation.loose else ()
            term = Term(Op.NAMED, hidden, ("added", name, kind), type=kind)
        outputs.append(Output(name, term))
    return _with_outputs(meaning, tuple(outputs))


def _stored_as(value: Term, kind: Type, dialect: str) -> Term:
    term = cast(value, kind, dialect, STORED)
    if term == value:
        return value
    node = exp.Cast(this=exp.column("value"), to=kind.to_node())
    return term.written_as(Written(node, {id(node.this): unfixed(value)}))


def as_view(meaning: Meaning, names: Sequence[str]) -> Meaning:
    """The meaning with its columns renamed by position, as a view's column list does."""
    outputs = meaning.relation.outputs
    if meaning.columns is not None and len(names) <= len(outputs):
        kept = outputs[len(names) :]
        return _with_outputs(
            meaning, (*(Output(n, o.term) for n, o in zip(names, outputs, strict=False)), *kept)
        )
    row = whole(outputs)
    return _with_outputs(
        meaning, tuple(Output(name, Term(Op.NAMED, (row,), ("position", i))) for i, name in enumerate(names))
    )


def _with_outputs(meaning: Meaning, outputs: Outputs) -> Meaning:
    relation = replace(meaning.relation, outputs=outputs, loose=False)
    return replace(meaning, columns=_columns(relation), relation=relation)


def _meaning(relation: Relation, draws: Counter[bytes], obstacle: str | None = None) -> Meaning:
    block, rename = relation.settled()
    relation = replace(
        relation.rewritten(rename), atoms=tuple(atoms_of(block)), conjuncts=frozenset(conjuncts_of(block))
    )
    covered = Term(Op.LIST, (block, whole(relation.outputs))) if relation.is_open else block
    shapes: dict[Clause, set[str]] = {clause: set() for clause in Clause}
    for clause, shape in relation.clauses:
        shapes[clause].add(shape.hex())
    clauses = {clause: frozenset(parts) for clause, parts in shapes.items()}
    rows = Rows(covered.digest.hex(), covered.inputs, covered.volatile, clauses)
    return Meaning(_columns(relation), rows, obstacle, frozenset(), relation, block, draws)


def _columns(relation: Relation) -> tuple[Column, ...] | None:
    if relation.is_open:
        return None
    terms = [(output.name, unfixed(output.term)) for output in relation.outputs if isinstance(output, Output)]
    return tuple(
        Column(
            name, t.digest.hex(), t.shape.hex(), t.inputs, t.volatile, t.type.to_node() if t.type else None, t
        )
        for name, t in terms
    )


def _opaque(
    text: str, obstacle: str, sources: Mapping[str, Source], names: Sequence[str] | None, marks: int
) -> Meaning:
    interfaces = []
    for name, source in sorted(sources.items()):
        relation = source.relation if isinstance(source, Meaning) else scan(source, "")
        parts = (relation.settled()[0], whole(relation.outputs), *relation.order)
        interfaces.append(Term(Op.NAMED, data=name, inner=parts))
    why = "comes from code that is not understood"
    node = Term(Op.OPAQUE, data=text, inner=tuple(interfaces), volatile=why, marks=marks)
    owner = atom(node)

    @cache
    def column(name: str | None) -> Term:
        return ref(owner, Term(Op.NAMED, data=("column", name), inner=(node,)))

    outputs = (Star(column(None), column),) if names is None else tuple(Output(n, column(n)) for n in names)
    return _meaning(
        Relation((owner,), outputs=outputs).noting(Clause.OTHER, node.digest), Counter(), obstacle
    )


def _sources(query: exp.Expr, catalog: Catalog, dialect: str) -> dict[str, Source]:
    ctes = {fold(cte.alias, dialect) for cte in query.find_all(exp.CTE)}
    sources = {}
    for table in query.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier | exp.Dot):
            key = table_key(table)
            source = catalog(key)
            if source is not None or table.db or fold(table.name, dialect) not in ctes:
                sources[key] = source or Table(key)
    return sources


def _names(query: exp.Expr) -> list[str] | None:
    """The output names, where the select list alone settles them."""
    while isinstance(query, exp.Subquery | exp.SetOperation):
        if query.args.get("by_name") or query.args.get("pivots"):
            return None
        query = query.this
    if not isinstance(query, exp.Select):
        return None
    for item in query.expressions:
        if not item.output_name or item.is_star or item.find(exp.Columns):
            return None
    return [item.output_name for item in query.expressions]


def _text(query: exp.Expr, dialect: str) -> str:
    with suppress(Exception):
        return query.sql(dialect=dialect or None, comments=False, unsupported_level=ErrorLevel.IGNORE)
    return repr(
        [
            (type(node).__name__, node.arg_key, [(k, _leaf(v)) for k, v in sorted(node.args.items())])
            for node in query.dfs()
        ]
    )


def _leaf(value: object) -> object:
    return len(value) if isinstance(value, list) else "node" if isinstance(value, exp.Expr) else value
