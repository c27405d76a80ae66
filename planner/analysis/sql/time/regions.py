"""Works out how an output row's time bounds the values in each subquery and table below it.

A region is a block together with *facts*: bounds that hold for each of its rows that can matter to
an output row of time t. Facts spread along comparisons, and enter a node only where rows outside
the bounds cannot affect those inside: through group keys, union branches, join conditions,
window partitions and frames, and the parameters of subqueries.
"""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from planner.analysis.sql.meaning import Meaning
from planner.analysis.sql.terms.algebra import NULL, coalesce, unfixed
from planner.analysis.sql.terms.relation import renamer
from planner.analysis.sql.terms.term import PARAM, Op, Term, atoms_of, conjuncts_of, walk
from planner.analysis.sql.time.monotonic import (
    DAILY,
    Bounds,
    Chain,
    Grain,
    apply,
    at_least,
    at_most,
    ceil,
    floor,
    shift,
)
from planner.analysis.sql.time.timeline import WHOLE_DAYS, TimeKind, Timeline
from planner.analysis.sql.time.window_frames import frame_bounds
from planner.analysis.sql.translate.scope import Binding, fold

Facts = Mapping[Term, Bounds]

_MOST_REGIONS: Final = 5_000
_MOST_UPDATES: Final = 8
# In terms rewritten, over all stretches of time.
_MOST_WORK: Final = 150_000
# Of two valid bounds, the one that is tighter at these moments is kept.
_PROBES: Final = (1_704_067_200_000_000, 1_707_995_045_000_007, 1_719_791_999_999_999)


class TooIntricate(Exception):
    """Following the time through this query would take too long."""


class _Edge(NamedTuple):
    """`target`'s bound on one side is `source`'s, followed by `chain`."""

    target: Term
    high: bool
    chain: Chain


def time_term(meaning: Meaning, name: str, dialect: str) -> Term | None:
    found = Binding((), meaning.relation.outputs, dialect).find(fold(name, dialect))
    return unfixed(found.term) if found else None


@dataclass
class Survey:
    """The regions of one query."""

    timeline: Timeline
    # Given when each run covers exactly one interval of this length, so that macros bound values too.
    batch: Grain | None = None
    _work: int = 0
    _regions: dict[tuple[Term, frozenset[tuple[Term, Bounds]]], Region] = field(default_factory=dict)

    def spend(self, work: int = 1) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            raise TooIntricate

    def root(self, meaning: Meaning, time: Term | None, *, may_be_daily: bool = False) -> Region:
        if time is None:
            return self.region(meaning.block, {})
        kind = self.timeline.kind(time)
        high = floor(DAILY) if kind in WHOLE_DAYS else ()
        low = floor(DAILY) if may_be_daily and kind in (TimeKind.TEXT, TimeKind.UNKNOWN) else high
        return self.region(meaning.block, {time: Bounds(low, high)})

    def region(self, block: Term, seeds: Facts) -> Region:
        seeds = {term: bounds for term, bounds in seeds.items() if _varies(term)}
        key = (block, frozenset(seeds.items()))
        if key not in self._regions:
            if len(self._regions) >= _MOST_REGIONS:
                raise TooIntricate
            self._regions[key] = Region(self, block, self.spread(seeds, conjuncts_of(block)))
        return self._regions[key]

    def spread(self, seeds: Facts, conditions: Iterable[Term], only: frozenset[Term] | None = None) -> Facts:
        """All that follows from the seeds where the conditions hold; with `only`, about those atoms alone."""
        if not seeds and self.batch is None:
            return {}
        edges = self._edges(seeds, conditions)
        facts = dict(seeds)
        if self.batch:
            facts |= {term: found[1] for term in edges if (found := self.timeline.macro(term, self.batch))}
        queue = deque(facts)
        updates: Counter[Term] = Counter()
        while queue:
            source = queue.popleft()
            for target, high, chain in edges.get(source, ()):
                known = facts[source][high]
                fixed = (
                    only is not None
                    and not (target.atoms and target.atoms <= only)
                    and not self._follows(target, source)
                )
                if known is None or fixed or updates[target] >= _MOST_UPDATES or not _varies(target):
                    continue
                # Each shift of a date lengthens the chains, and a long one is slow to follow.
                self.spend(len(known) // 4)
                bound = self._rounded(target, known + chain, high)
                old = facts.get(target, Bounds())
                if _tighter(bound, old[high], high):
                    facts[target] = old._replace(high=bound) if high else old._replace(low=bound)
                    updates[target] += 1
                    queue.append(target)
        return facts

    def _follows(self, term: Term, base: Term) -> bool:
        step = self.timeline.step(term)
        return step is not None and step.base == base

    def _edges(self, seeds: Facts, conditions: Iterable[Term]) -> Mapping[Term, list[_Edge]]:
        timeline = self.timeline
        edges: dict[Term, list[_Edge]] = defaultdict(list)

        def order(small: Term, raised: Chain, large: Term, lowered: Chain, gap: int = 0) -> None:
            """raised(small) + gap <= lowered(large)"""
            edges[large].append(_Edge(small, True, lowered + shift(-gap) + at_most(raised)))
            edges[small].append(_Edge(large, False, raised + shift(gap) + at_least(lowered)))

        for condition in conditions:
            if condition.op not in (Op.EQ, Op.LT, Op.LTE):
                continue
            a, b = condition.args
            moves_a, moves_b = timeline.beside(a, b), timeline.beside(b, a)
            if moves_a and moves_b:
                order(
                    a,
                    moves_a[0],
                    b,
                    moves_b[1],
                    gap=condition.op == Op.LT and _distinct_moments(timeline, a, b),
                )
                if condition.op == Op.EQ:
                    order(b, moves_b[0], a, moves_a[1])
            elif condition.op == Op.EQ and a.type == b.type:
                order(a, (), b, ())
                order(b, (), a, ())
        pending, seen = [*seeds, *edges], set()
        while pending:
            term = pending.pop()
            if term not in seen and (step := timeline.step(term)):
                seen.add(term)
                order(step.base, step.low, term, ())
                order(term, (), step.base, step.high)
                pending.append(step.base)
        return edges

    def _rounded(self, term: Term, chain: Chain, high: bool) -> Chain:
        if self.timeline.kind(term) not in WHOLE_DAYS:
            return chain
        rounded = chain + (floor(DAILY) if high else ceil(DAILY))
        return rounded if _tighter(rounded, chain, high) else chain


def _distinct_moments(timeline: Timeline, a: Term, b: Term) -> bool:
    """Two different texts can spell one moment."""
    return not {timeline.kind(a), timeline.kind(b)} & {TimeKind.TEXT, TimeKind.UNKNOWN}


def _varies(term: Term) -> bool:
    """A constant has no facts, or a comparison with it would be decided by what it had itself implied."""
    return bool(term.atoms or term.marks & PARAM)


def _tighter(new: Chain, old: Chain | None, high: bool) -> bool:
    if old is None:
        return True
    gain = sum(apply(old, probe) - apply(new, probe) for probe in _PROBES)
    return gain > 0 if high else gain < 0


@dataclass(eq=False)
class Region:
    survey: Survey
    block: Term
    facts: Facts
    # For the region of a join's conditions: the region of the block that holds the join.
    parent: Region | None = None
    _entries: dict[Term, Sequence[Region]] = field(default_factory=dict)
    _matched: dict[Term, Region] = field(default_factory=dict)

    def bounds(self, term: Term) -> Bounds | None:
        if term in self.facts:
            return self.facts[term]
        step = self.survey.timeline.step(term)
        inside = step and self.bounds(step.base)
        return inside.then(step.low, step.high) if step and inside else None

    def entry(self, owner: Term) -> Sequence[Region]:
        """The regions of the blocks in an atom's node, in order."""
        if self.parent:
            return self.parent.entry(owner)
        if owner not in self._entries:
            self._entries[owner] = self._enter(owner)
        return self._entries[owner]

    def _enter(self, owner: Term) -> Sequence[Region]:
        node, facts, region = owner.inner[0], self.facts, self.survey.region
        inherited = self._params()
        if node.op == Op.SIDE:
            attach = next(c for c in conjuncts_of(self.block) if c.op == Op.ON and owner in c.args[0].args)
            facts = self.matched(attach).facts
            inherited = self._bound(attach.args[2]) if attach.args[2].args else inherited
        own = {
            term.inner[0]: bounds
            for term, bounds in facts.items()
            if term.op == Op.REF and owner in term.atoms
        }
        if node.op == Op.UNION:
            merged = [(term, bounds) for term, bounds in own.items() if term.op == Op.BRANCHES]
            return [
                region(
                    block, inherited | {t.inner[i]: b for t, b in merged if self._same_moment(t, t.inner[i])}
                )
                for i, block in enumerate(node.inner)
            ]
        if node.op in (Op.GROUP, Op.ROLLUP):
            keys = set(node.inner[1].args if node.op == Op.GROUP else walk(node.inner[1:]))
            own = {term: bounds for term, bounds in own.items() if term in keys}
        elif node.op not in (Op.SIDE, Op.WRAP):
            own = {}
        return [region(block, inherited | own) for block in node.inner if block.op == Op.BLOCK]

    def _same_moment(self, merged: Term, branch: Term) -> bool:
        kinds = {self.survey.timeline.kind(term) for term in (merged, branch)}
        return len(kinds) == 1 or not kinds & {TimeKind.ZONED, TimeKind.OTHER}

    def matched(self, attach: Term) -> Region:
        """The pairs of rows that meet the conditions of an outer, semi or anti join."""
        if attach not in self._matched:
            sides, conditions = frozenset(attach.args[0].args), attach.args[1].args
            seeds = dict(self.facts)
            if attach.data.startswith("asof"):
                # A row outside the bounds could be the nearest one, and so hide a row inside them.
                seeds = {term: bounds for term, bounds in seeds.items() if sides.isdisjoint(term.atoms)}
            if attach.data != "full":
                facts = self.survey.spread(seeds, conditions, sides)
            else:
                facts = self._across_a_full_join(seeds, conditions, sides)
            self._matched[attach] = Region(self.survey, self.block, facts, self)
        return self._matched[attach]

    def _across_a_full_join(
        self, seeds: dict[Term, Bounds], conditions: Sequence[Term], sides: frozenset[Term]
    ) -> Facts:
        """An unmatched row is kept, so a side learns from the conditions only if the other must be there."""
        present = {side for side in sides if any(t.op == Op.REF and side in t.atoms for t in seeds)}
        for condition in conditions:
            a, b = condition.args if condition.op == Op.EQ else (NULL, NULL)
            if a.op == b.op == Op.REF and a.atoms != b.atoms and a.type == b.type:
                for pair in ([a, b], [b, a]):
                    if bounds := self.facts.get(coalesce(pair, self.survey.timeline.dialect)):
                        seeds |= dict.fromkeys(pair, bounds)
        if len(present) == 1:
            return self.survey.spread(seeds, conditions, sides - present)
        return self.survey.spread(seeds, ())

    def subquery(self, term: Term) -> Region:
        return self.survey.region(term.inner[0], self._bound(term.args[0]))

    def window(self, term: Term) -> Region:
        """The rows that a window can look at."""
        block, over = term.inner
        outward = renamer(dict(zip(atoms_of(block), term.args, strict=True)))
        seeds = self._params()
        order = over.args[2].args
        if order and (bounds := self.bounds(outward(order[0].args[0]))):
            key = order[0].args[0]
            timeline = self.survey.timeline
            if framed := frame_bounds(over, bounds, timeline.kind(key), timeline.dialect):
                seeds[key] = framed
        for key in over.args[1].args:
            if bounds := self.bounds(outward(key)):
                seeds[key] = bounds
        return self.survey.region(block, seeds)

    def _params(self) -> dict[Term, Bounds]:
        return {term: bounds for term, bounds in self.facts.items() if term.op == Op.PARAM}

    def _bound(self, binds: Term) -> dict[Term, Bounds]:
        return {bind.note: bounds for bind in binds.args if (bounds := self.bounds(bind.args[0]))}

    def below(self, term: Term) -> Iterator[tuple[Region, Term]]:
        """The terms that this one is made of, each with the region in which it is evaluated."""
        match term.op:
            case Op.ATOM:
                return
            case Op.BLOCK:
                for part in term.args:
                    yield self, part
                    if part.op == Op.ATOM:
                        yield from self._inside(part, part.inner[0].inner)
            case Op.REF:
                value = term.inner[0]
                regions = self.entry(term.args[0])
                if term.args[0].inner[0].op == Op.UNION or len(regions) > 1:
                    yield from zip(regions, value.inner, strict=True)
                elif regions:
                    yield regions[0], value
            case Op.ON:
                yield self.matched(term), term.args[1]
                yield self, term.args[2]
            case Op.WINDOW | Op.SUBQUERY:
                region = self.window(term) if term.op == Op.WINDOW else self.subquery(term)
                yield from ((region, part) for part in term.inner)
                yield from ((self, arg) for arg in term.args)
            case _:
                yield from ((self, arg) for arg in term.args)

    def _inside(self, owner: Term, parts: Sequence[Term]) -> Iterator[tuple[Region, Term]]:
        """A node's parts are blocks, each followed by the values that the node reads from it."""
        regions, region = iter(self.entry(owner)), None
        for part in parts:
            region = next(regions) if part.op == Op.BLOCK else region
            if region:
                yield region, part


def explore(
    root: Region, meaning: Meaning, follow: Callable[[Region, Term], bool]
) -> Iterator[tuple[Region, Term]]:
    """Every live term in its region. `follow` says whether a term is of interest, with all that is in it."""
    stack = [(root, term) for term in (meaning.block, *(output.term for output in meaning.relation.outputs))]
    seen = set()
    while stack:
        visit = stack.pop()
        if visit not in seen:
            seen.add(visit)
            if follow(*visit):
                yield visit
                stack += visit[0].below(visit[1])
