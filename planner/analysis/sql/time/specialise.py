"""Simplifies a query for the output rows of one stretch of time, by deciding its date tests."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from planner.analysis.sql.terms import algebra
from planner.analysis.sql.terms.algebra import COMPARISONS, FALSE, NULL, TRUE
from planner.analysis.sql.terms.exact_numbers import is_void, narrowed
from planner.analysis.sql.terms.relation import Relation, settle
from planner.analysis.sql.terms.term import DATED, Op, Rewrite, Term, atom, atoms_of, conjuncts_of, ref
from planner.analysis.sql.time.regions import Region
from planner.analysis.sql.translate.joins import null_extended


@dataclass
class Stretch:
    """`decide` gives the truth of a comparison throughout the stretch, or None."""

    decide: Callable[[Region, Term], bool | None]
    dialect: str
    _blocks: dict[Region, Specialised] = field(default_factory=dict)

    def of(self, region: Region) -> Specialised:
        if region not in self._blocks:
            self._blocks[region] = Specialised(self, region)
        return self._blocks[region]


class _Specialised(NamedTuple):
    """What an atom has become, and how a value inside it is read from outside."""

    rows: Relation
    read: Rewrite


class Specialised:
    def __init__(self, stretch: Stretch, region: Region) -> None:
        self.stretch, self.region, self.dialect = stretch, region, stretch.dialect
        self.parts: dict[Term, _Specialised] = {}
        self._done: dict[tuple[Region, Term], Term] = {}
        rows = Relation()
        for owner in sorted(atoms_of(region.block), key=lambda own: own.data):
            part = self._enter(owner)
            moved, rename = part.rows.apart_from(rows.atoms)
            self.parts[owner] = _Specialised(moved, _composed(rename, part.read))
            rows = rows.beside(moved)
        conjuncts = set(rows.conjuncts)
        for conjunct in conjuncts_of(region.block):
            conjuncts.update(algebra.split(self._fold(region, conjunct)))
        self.is_empty = FALSE in conjuncts
        self.block, self._rename = settle(rows.atoms, conjuncts)

    def value(self, term: Term) -> Term:
        return self._rename(self._fold(self.region, term))

    def _enter(self, owner: Term) -> _Specialised:
        node = owner.inner[0]
        inside = [self.stretch.of(region) for region in self.region.entry(owner)]
        if node.op == Op.UNION:
            return self._union(inside)
        if len(inside) != 1:
            return _Specialised(Relation((atom(node),)), lambda value: ref(atom(node), value))
        (child,) = inside
        new = atom(node.having((), (child.block, *map(child.value, node.inner[1:]))))
        if node.op == Op.SIDE:
            return _Specialised(Relation((new,)), _composed(null_extended(new), child.value))
        empty = child.is_empty and (node.op == Op.WRAP or (node.op == Op.GROUP and bool(node.inner[1].args)))
        rows = Relation((new,), frozenset({FALSE} if empty else ()))
        return _Specialised(rows, lambda value: ref(new, child.value(value)))

    def _union(self, branches: Sequence[Specialised]) -> _Specialised:
        """Branches with no rows in this stretch go, and a lone branch joins the block around it."""
        live = sorted(
            (i for i, b in enumerate(branches) if not b.is_empty), key=lambda i: branches[i].block.digest
        )
        live = live or [0]
        owner = atom(Term(Op.UNION, inner=tuple(branches[i].block for i in live)))

        def read(merged: Term) -> Term:
            every = [branch.value(value) for branch, value in zip(branches, merged.inner, strict=True)]
            values = tuple(every[i] for i in live)
            if len(live) == 1 and (merged.data is None and values[0] != NULL):
                return algebra.fixed(values[0])
            if merged.data is None and any(value != NULL for value in values):
                return ref(owner, Term(Op.BRANCHES, inner=values, type=merged.type))
            # The type comes from all of the branches, in the order in which they were written.
            ranks = merged.data[1:] if merged.data else range(len(every))
            written = [value.type or value.digest for _, value in sorted(zip(ranks, every, strict=True))]
            form = merged.data[0] if merged.data else "union"
            typed = Term(Op.BRANCHES, data=(form, merged.type or written), inner=values, type=merged.type)
            return (
                Term(Op.NAMED, values, typed.digest, type=merged.type)
                if len(live) == 1
                else ref(owner, typed)
            )

        if len(live) > 1:
            return _Specialised(Relation((owner,)), read)
        block = branches[live[0]].block
        return _Specialised(Relation(tuple(atoms_of(block)), frozenset(conjuncts_of(block))), read)

    def _fold(self, region: Region, term: Term) -> Term:
        if not term.atoms and not term.marks & DATED:
            return term
        key = (region, term)
        if key not in self._done:
            region.survey.spend()
            self._done[key] = self._folded(region, term)
        return self._done[key]

    def _folded(self, region: Region, term: Term) -> Term:
        dialect = self.dialect
        match term.op:
            case Op.ATOM:
                atoms = self.parts[term].rows.atoms
                return atoms[0] if len(atoms) == 1 else Term(Op.SET, atoms)
            case Op.REF:
                return self.parts[term.args[0]].read(term.inner[0])
            case Op.WINDOW:
                return self._window(region, term)
            case Op.SUBQUERY:
                inside = self.stretch.of(region.subquery(term))
                inner = (inside.block, *map(inside.value, term.inner[1:]))
                return term.having([self._fold(region, term.args[0])], inner)
            case Op.ON:
                tests = [self._fold(region.matched(term), test) for test in term.args[1].args]
                kept = Term(Op.SET, algebra.split(algebra.connect(Op.AND, tests)))
                return term.having([self._fold(region, term.args[0]), kept, self._fold(region, term.args[2])])
        if term.op in COMPARISONS and term.marks & DATED:
            truth = self.stretch.decide(region, term)
            if truth is not None:
                return TRUE if truth else FALSE
        args = tuple(self._fold(region, arg) for arg in term.args)
        if args == term.args:
            return term
        match term.op:
            case Op.AND | Op.OR:
                return algebra.connect(Op(term.op), args)
            case Op.NOT:
                return algebra.negate(args[0], dialect)
            case Op.CASE:
                return self._case(term, args)
            case "Filter" if args[1].args == (TRUE,):
                return args[0]
            case "Coalesce" if (rest := [a for a in args if not is_void(a)]) and len(rest) < len(args):
                value = algebra.fixed(algebra.coalesce(rest, dialect))
                return algebra.cast(value, term.type, dialect) if term.type else term.having(args)
            case Op.CAST:
                return algebra.cast(args[0], term.data, dialect)
            case Op.PLUS | Op.TIMES:
                return algebra.commuted(Op(term.op), args[0], args[1], dialect)
        return (
            algebra.compare(term.op, args[0], args[1], dialect)
            if term.op in COMPARISONS
            else term.having(args)
        )

    def _case(self, original: Term, args: Sequence[Term]) -> Term:
        kept: list[Term] = []
        default = args[-1]
        for test, result in zip(args[:-1:2], args[1::2], strict=True):
            if test == TRUE:
                default = result
                break
            if test != FALSE:
                kept += (test, result)
        if len(kept) + 1 == len(args):
            return original.having(args)
        rest = algebra.case([*kept, default], self.dialect) if kept else algebra.fixed(default)
        return narrowed(rest, algebra.results_of(args), original.type, self.dialect)

    def _window(self, region: Region, term: Term) -> Term:
        inside = self.stretch.of(region.window(term))
        pairs = zip(atoms_of(term.inner[0]), term.args, strict=True)
        row = [(inside.value(theirs), self._fold(region, ours)) for theirs, ours in pairs]
        if all(theirs.op == ours.op == Op.ATOM and theirs.inner == ours.inner for theirs, ours in row):
            ordered = [ours for _, ours in sorted(row, key=lambda pair: pair[0].digest)]
            return term.having(ordered, (inside.block, inside.value(term.inner[1])))
        # The window sees other times than the row's own, and its sources are not the same at those.
        return term.having(ours for _, ours in row)


def _composed(outer: Rewrite, inner: Rewrite) -> Rewrite:
    return lambda term: outer(inner(term))
