"""Early cutoff: asks the engine where a new table really differs from the old one."""

from __future__ import annotations

import logging
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from math import inf
from typing import Final

from sqlglot import exp
from sqlmesh.core.snapshot import Snapshot

from planner import engines
from planner.analysis.backfill import Question
from planner.analysis.backfill.work import ROWS_PER_BATCH
from planner.analysis.graph import Impact
from planner.domain.model import Kind, Model
from planner.domain.times import ALWAYS, NEVER, Times, Unit
from planner.mesh.apply.stages import Stages
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.state.stored_table import StoredTable
from planner.mesh.state.tables import stored, table_id

logger = logging.getLogger(__name__)

_SAMPLE: Final = 12
"""If so many intervals of a large table all differ, the others are taken to differ too, and not compared."""
_SAMPLED_SHARE: Final = 10
"""A sample is taken only from at least this many times as many intervals."""


class Cutoff:
    """The cutoff compares a table's two versions, in one scan of each for all of the table's children."""

    def __init__(
        self,
        proposal: ProposedPlan,
        stages: Stages,
        tables: Mapping[str, Snapshot],
        warnings: list[str],
        equal: Collection[str],
        rows: Mapping[str, int],
    ) -> None:
        """`tables` has the snapshot that shows each model's new rows, once those are built.

        `equal` are the models that have come out equal so far, and whose copies are put off.
        `rows` has the number of computed rows, for the tables where that is known.
        """
        self._analysis, self._index, self._unbuilt = (
            proposal.analysis,
            proposal.index,
            proposal.placement.late - proposal.placement.afresh,
        )
        self._stages, self._tables, self._warnings, self._equal = stages, tables, warnings, equal
        self._rows, backfill = rows, self._analysis.backfill
        self.readers = {
            key
            for key, task in proposal.tasks.items()
            if task.work.run & task.settled and backfill.may_shrink(key) and key not in self._unbuilt
        }
        """The models whose work a probe, or a comparison of their parents, may lessen."""
        self._expected: dict[tuple[str, str | None], set[Question]] = {}
        for key in self.readers:
            for question in backfill.questions(key):
                self._expected.setdefault((question.model, question.axis), set()).add(question)
        self._answers: dict[Question, Times] = {}
        self._busy: dict[tuple[str, str | None], threading.Lock] = defaultdict(threading.Lock)

    def __call__(self, question: Question) -> Times:
        """The first reader to ask runs the comparison, and the others wait for it."""
        if question.model in self._equal:
            return NEVER
        scan = (question.model, question.axis)
        busy = self._busy[scan]
        with self._stages.workers.waiting():
            busy.acquire()
        try:
            if question not in self._answers:
                answers = self._answer(*scan, self._expected.pop(scan, set()) | {question})
                self._answers.update(answers)
        finally:
            busy.release()
        return self._answers[question]

    def _answer(self, key: str, axis: str | None, questions: set[Question]) -> dict[Question, Times]:
        snapshot, old = self._tables[key], self._analysis.predecessor(key)
        impact = self._analysis.backfill.impacts.by_key[key]
        if old is None or not self._has_two_tables(snapshot, old, impact):
            return {question: question.bound for question in questions}
        answers = {q: q.bound - self._copied(snapshot, old, impact, q) for q in questions}
        open_questions = [question for question, bound in answers.items() if bound]
        if not open_questions:
            return answers
        try:
            with self._stages.session(snapshot, self._analysis.snapshots):
                found = self._compare(
                    snapshot, old, impact, axis, open_questions, Times.union(answers.values())
                )
        except Exception as error:
            logger.info("Could not compare %s", key, exc_info=True)
            found = {}
            self._gave_up(impact.model, str(error).partition("\n")[0])
        return {q: bound & found.get(q.columns, ALWAYS) for q, bound in answers.items()}

    def _has_two_tables(self, snapshot: Snapshot, old: Snapshot, impact: Impact) -> bool:
        kinds = (impact.model.kind, impact.old.kind if impact.old else Kind.OTHER)
        if not all(kind.has_table and kind not in (Kind.MATERIALIZED_VIEW, Kind.OTHER) for kind in kinds):
            return False
        if impact.old is None or not impact.old.stored or snapshot.model_gateway != old.model_gateway:
            return False
        return (
            snapshot.name not in self._unbuilt
            and table_id(snapshot) != table_id(old)
            and self._index.is_representative(snapshot)
        )

    def _copied(self, snapshot: Snapshot, old: Snapshot, impact: Impact, question: Question) -> Times:
        """Where the columns are known to be plain copies."""
        recipe, model = self._analysis.backfill.recipes[snapshot.name], impact.model
        names = question.columns | ({question.axis} if question.axis else set())
        if not all(recipe.keeps(name, impact.origin(name)) for name in names):
            return NEVER
        copied = self._analysis.copied(self._analysis.snapshots[snapshot.name], old)
        if model.kind is Kind.TIME_RANGE and question.axis == model.time_column:
            return copied
        return ALWAYS if copied and copied == stored(old) == stored(snapshot) else NEVER

    def _compare(
        self,
        snapshot: Snapshot,
        old: Snapshot,
        impact: Impact,
        axis: str | None,
        questions: list[Question],
        bound: Times,
    ) -> dict[frozenset[str], Times]:
        adapter, model = self._stages.adapter(snapshot), impact.model
        is_clock = model.kind is Kind.TIME_RANGE and axis == model.time_column
        time_format = model.time_format if is_clock else None
        table_of = partial(
            StoredTable, adapter, time_format=time_format, confused=self._stages.confused(snapshot)
        )
        tables = [
            table_of(exp.to_table(each.table_name()), column)
            for each, column in ((old, axis and impact.origin(axis)), (snapshot, axis))
        ]
        before, after = (table.side(bound) for table in tables)
        if engines.obstacle(model.engine, before, after, ()):
            axis, before, after = None, replace(before, axis=None), replace(after, axis=None)
        unit = None if axis is None else model.unit if is_clock else Unit.DAY

        asked = {question.columns for question in questions}
        groups: dict[frozenset[str], engines.Pairs] = {}
        for columns in sorted(asked, key=sorted):
            pairs = tuple((impact.origin(name) or name, name) for name in sorted(columns))
            if obstacle := engines.obstacle(model.engine, before, after, pairs):
                self._gave_up(model, obstacle)
            else:
                groups[columns] = pairs

        def compare(sides: Iterable[engines.ComparedTable]) -> tuple[dict[frozenset[str], Times], int]:
            """Where each group differs, and how many rows the new table has there."""
            was, now = sides
            query = engines.differences(model.engine, was, now, list(groups.values()), unit)
            rows = adapter.fetchall(query, quote_identifiers=True)
            spans = [engines.bucket_times(row[0], unit, time_format) if unit else ALWAYS for row in rows]
            found = {
                columns: Times.union(span for span, row in zip(spans, rows, strict=True) if row[3 + place])
                for place, columns in enumerate(groups)
            }
            return found, sum(row[2] for row in rows)

        intervals = list((bound & stored(snapshot)).intervals(model.unit)) if is_clock and axis else []
        may_be_large = self._rows.get(snapshot.name, inf) > ROWS_PER_BATCH
        if groups and may_be_large and len(intervals) >= _SAMPLE * _SAMPLED_SHARE:
            # The first and the last are among them, since a purge or a dated edit spares one end.
            sample = Times.of(intervals[n * (len(intervals) - 1) // (_SAMPLE - 1)] for n in range(_SAMPLE))
            sides = [table.side(sample) for table in tables]
            # A time column that cannot be filtered on would make the sample a whole scan.
            found, size = compare(sides) if all(side.where for side in sides) else ({}, 0)
            if size * len(intervals) / _SAMPLE > ROWS_PER_BATCH:
                groups = {columns: pairs for columns, pairs in groups.items() if sample - found[columns]}
        return compare((before, after))[0] if groups else {}

    def _gave_up(self, model: Model, reason: str) -> None:
        warning = f"{model.name} was not compared with its old table, so its children ran in full: {reason}."
        if warning not in self._warnings:
            self._warnings.append(warning)
