"""Holds what the analysis claims of two queries against what DuckDB returns for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from time import perf_counter

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from benchmarks.evidence.edits import REWRITES, mutants
from benchmarks.evidence.samples import Result, Sample, Schema
from planner.analysis.sql import Meaning, Slot, Table, analyze


def parsed(sql: str) -> exp.Expr | None:
    try:
        return parse_one(sql, read="duckdb")
    except SqlglotError:
        return None


@dataclass(frozen=True)
class Seen:
    sql: str
    meaning: Meaning | None
    # One for each sample; None where DuckDB gave no result.
    results: Sequence[Result | None]

    @property
    def runs(self) -> bool:
        return any(self.results)

    @property
    def obstacle(self) -> str | None:
        return self.meaning.obstacle if self.meaning else "SQL that sqlglot cannot parse"


@dataclass
class Trial:
    schema: Schema
    samples: Sequence[Sample]
    counts: Counter[str] = field(default_factory=Counter)
    obstacles: Counter[str] = field(default_factory=Counter)
    unproven: list[tuple[str, str]] = field(default_factory=list)
    unsound: list[tuple[str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._tables = {
            f'"{table}"': Table(
                table, {n: Slot(n, exp.DataType.build(k, "duckdb")) for n, k in columns.items()}
            )
            for table, columns in self.schema.items()
        }

    def query(self, sql: str, mutations: int) -> Seen:
        """A query against its rewrites, and against up to so many mutants that DuckDB can run."""
        original = self._see(sql)
        self.counts["queries"] += 1
        tree = parsed(sql)
        if not original.runs or tree is None:
            self.counts["queries that DuckDB cannot run"] += not original.runs
            return original
        self.counts["queries that run"] += 1
        self.counts["understood"] += original.obstacle is None
        self.obstacles.update(filter(None, [original.obstacle]))
        for name, rewrite in REWRITES.items():
            self.pair(original, self._see(rewrite(tree)), name)
        # A mutation that drops a join's condition asks for a vast product.
        patience = 0.2 + 3 * max(result.seconds for result in original.results if result)
        for text in mutants(tree, Random(sql)):
            if mutations <= 0:
                break
            if (mutant := self._see(text, patience)).runs:
                mutations -= 1
                is_equal = self._judge(original, mutant)
                changed = any(a.whole != b.whole for a, b in _results(original, mutant))
                self.counts["mutants"] += 1
                self.counts["mutants that change the result"] += changed
                self.counts["mutants that change the result, told apart"] += changed and not is_equal
        return original

    def pair(self, left: Seen, right: Seen, name: str) -> None:
        """Two queries that are meant to be equal."""
        self.counts[name] += 1
        is_equal = self._judge(left, right)
        if left.runs and right.runs:
            differs = any(a.whole != b.whole for a, b in _results(left, right))
            self.counts[f"{name}, both run"] += 1
            self.counts[f"{name}, both understood"] += not (left.obstacle or right.obstacle)
            self.counts[f"{name}, differ on DuckDB"] += differs
            self.counts[f"{name}, proven equal"] += is_equal
            if not (is_equal or differs):
                self.unproven.append((left.sql, right.sql))

    def _see(self, sql: str, seconds: float = 60) -> Seen:
        """Gives up at the first sample that takes longer than so many seconds."""
        results: list[Result | None] = [None] * len(self.samples)
        for place, sample in enumerate(self.samples):
            started = perf_counter()
            results[place] = sample.run(sql, seconds)
            if perf_counter() - started > seconds:
                break
        tree = parsed(sql)
        meaning = analyze(normalize_identifiers(tree, "duckdb"), self._tables.get, "duckdb") if tree else None
        return Seen(sql, meaning, results)

    def _judge(self, left: Seen, right: Seen) -> bool:
        """Whether they are proven equal. A claim that only some columns are equal is checked too."""
        a, b = left.meaning, right.meaning
        if a is None or b is None or a.rows.fingerprint != b.rows.fingerprint:
            return False
        ours, theirs = ([column.fingerprint for column in side.columns or ()] for side in (a, b))
        shared = [(i, theirs.index(mark)) for i, mark in enumerate(ours) if mark in theirs]
        self.counts["claims checked"] += left.runs and right.runs
        for x, y in _results(left, right):
            if x.over(i for i, _ in shared) != y.over(i for _, i in shared):
                self.unsound.append((left.sql, right.sql))
                break
        return ours == theirs


def _results(left: Seen, right: Seen) -> list[tuple[Result, Result]]:
    return [(a, b) for a, b in zip(left.results, right.results, strict=True) if a and b]
