"""Decides whether running a query again, over the same or a longer batch, gives every key it gave before."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Final

from planner.analysis.sql.meaning import Meaning
from planner.analysis.sql.recursion import with_room
from planner.analysis.sql.terms.relation import Clause
from planner.analysis.sql.terms.term import BATCH, Op, Term, atoms_of, conjuncts_of, walk

_RANKS: Final = frozenset({"RowNumber", "Rank", "DenseRank"})
_WRAPPERS: Final = frozenset({Op.REF, Op.FIXED, Op.SORT})


def repeats_keys(meaning: Meaning, names: Collection[str], *, batches_grow: bool) -> bool:
    """`batches_grow` says that intervals which ran one by one can then run together."""
    keys = [column.term for column in meaning.columns or () if column.name in names]
    replay = _Replay(keys, batches_grow)

    def repeats() -> bool:
        is_unsteady = any(replay.can_differ(key) or replay.grows(key) for key in keys)
        return not is_unsteady and replay.keeps_keys(meaning.block, ())

    try:
        return with_room(repeats)
    except Exception:
        # The query is too large, too deep or of an unexpected form, so nothing is claimed of it.
        return False


@dataclass(frozen=True)
class _Replay:
    keys: Sequence[Term]
    batches_grow: bool

    def grows(self, term: Term) -> bool:
        return self.batches_grow and bool(term.marks & BATCH)

    def can_differ(self, term: Term) -> bool:
        """Whether a row's value is left to chance, or to the other rows of its batch."""
        return bool(term.volatile) or any(self.grows(rows) for rows in _rows_seen(term))

    def keeps_keys(self, block: Term, later: Sequence[Term]) -> bool:
        """`later` are the tests that its rows have yet to pass."""
        if not (block.volatile or self.grows(block)):
            return True
        tests: list[Term] = []
        lookups: set[Term] = set()
        for test in conjuncts_of(block):
            if test.op == Op.ON and test.data == "left" and not self._gives_keys(test.args[0].args):
                lookups.update(test.args[0].args)
            elif test.op != Op.YIELDS:
                tests.append(test)
        filters = [*later, *(test for test in tests if not _first_in(test))]
        for test in filter(self.can_differ, tests):
            if (window := _first_in(test)) is None:
                return False
            rows, (_, partition, order, *_) = window.inner[0], window.inner[1].args
            if not self._leaves_one_per_key(rows, partition.args, order.args, filters):
                return False
        for node in (atom.inner[0] for atom in atoms_of(block) if atom not in lookups):
            if node.op == Op.PICK and node.data == Clause.DISTINCT:
                if not self._leaves_one_per_key(node.inner[0], node.inner[1].args[0].args, (), filters):
                    return False
            elif self._chooses_rows(node):
                return False
            if not all(self.keeps_keys(part, filters) for part in node.inner if part.op == Op.BLOCK):
                return False
        return True

    def _chooses_rows(self, node: Term) -> bool:
        if node.op in (Op.PICK, Op.OPAQUE):
            return bool(node.volatile) or self.grows(node)
        return any(self.can_differ(part) for part in node.inner if part.op != Op.BLOCK)

    def _gives_keys(self, atoms: Iterable[Term]) -> bool:
        """Whether a key can come from the far side of a left join, which otherwise loses no key."""
        tables = {read.table for atom in atoms for read in atom.inner[0].inputs}
        return any(read.table in tables for key in self.keys for read in key.inputs)

    def _leaves_one_per_key(
        self, rows: Term, partition: Sequence[Term], order: Sequence[Term], filters: Sequence[Term]
    ) -> bool:
        """Whether it does not matter to the keys which row of a partition comes first."""
        shared = {term.shape for term in partition}
        tied = shared if self.grows(rows) else shared | {_unwrapped(term).shape for term in order}
        earlier = {test.shape for test in conjuncts_of(rows)}
        return all(_follows_from(key, shared) for key in self.keys) and all(
            test.shape in earlier or _follows_from(test, tied) for test in filters
        )


def _unwrapped(term: Term) -> Term:
    while term.op in _WRAPPERS:
        term = (term.inner or term.args)[0]
    return term


def _first_in(test: Term) -> Term | None:
    """The window of `ROW_NUMBER() OVER (...) = 1`, and of the like."""
    if test.op not in (Op.EQ, Op.LTE):
        return None
    left, right = map(_unwrapped, test.args)
    window, bound = (right, left) if test.op == Op.EQ and left.op == Op.NUMBER else (left, right)
    is_first = window.op == Op.WINDOW and (bound.op, bound.data) == (Op.NUMBER, "1")
    return window if is_first and window.inner[1].args[0].op in _RANKS else None


def _rows_seen(term: Term) -> Iterable[Term]:
    """The row sets that its aggregates and windows run over."""
    for part in walk([term]):
        if part.op == Op.WINDOW:
            yield part.inner[0]
        elif part.op == Op.REF and part.inner[0].op == Op.AGG:
            yield part.args[0].inner[0]
        elif part.op in (Op.REF, Op.BRANCHES):
            for inner in part.inner:
                yield from _rows_seen(inner)


def _follows_from(term: Term, shapes: Collection[bytes]) -> bool:
    if term.shape in shapes or not (term.inputs or term.volatile):
        return True
    if term.op in (Op.SLOT, Op.WINDOW, Op.AGG, Op.SUBQUERY, Op.DRAW):
        return False
    parts = term.inner or term.args
    return bool(parts) and all(_follows_from(part, shapes) for part in parts)
