"""Stores what each `planner run` did. See docs/stored-formats.md."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Final, NamedTuple

from sqlglot import exp

from planner.documents.operations import ReconciliationEntry
from planner.domain.records import Database
from planner.domain.runs import ModelRun, Status
from planner.domain.times import Times
from planner.store.tables import Layout, Tables, batches

RUNS_KEPT: Final = 1000
MODEL_RUNS_KEPT: Final = 30
"""How many runs are kept for each model."""

_LAYOUT: Final = Layout(
    "records of runs",
    "runs_format",
    {
        "runs": {
            "environment": "text",
            "run": "bigint",
            "execution_time": "bigint",
            "status": "text",
            "milliseconds": "bigint",
        },
        "model_runs": {
            "environment": "text",
            "run": "bigint",
            "execution_time": "bigint",
            "model": "text",
            "version": "text",
            "status": "text",
            "intervals": "long_text",
            "interval_count": "bigint",
            "row_count": "bigint",
            "milliseconds": "bigint",
            "error": "long_text",
            "ended_at": "bigint",
        },
        "reconciliations": {
            "environment": "text",
            "name": "text",
            "model": "text",
            "version": "text",
            "judged_at": "bigint",
            "entry": "long_text",
        },
    },
)


class StoredVerdict(NamedTuple):
    key: str
    version: str
    """The version of the table that was judged."""
    at: int
    """When the rule was judged, by the wall clock."""
    entry: ReconciliationEntry


class RunStore:
    """The stored runs and reconciliation results of one environment."""

    def __init__(self, database: Database, schema: str, environment: str) -> None:
        self._tables, self._environment = Tables(database, schema, _LAYOUT), environment

    def by_model(self) -> dict[str, list[ModelRun]]:
        """Each model's runs, oldest first."""
        found = defaultdict(list)
        for row in sorted(self._tables.rows("model_runs", self._here()), key=lambda row: row[1]):
            _, run, at, key, version, status, times, count, rows, milliseconds, error, ended = row
            due = Times.of(json.loads(times))
            found[key].append(
                ModelRun(
                    key, version, Status(status), due, count, rows, milliseconds / 1000, error, run, at, ended
                )
            )
        return dict(found)

    def add(self, at: int, status: str, seconds: float, models: Sequence[ModelRun]) -> int:
        """Stores a run, drops the oldest beyond the limits, and returns the run's number."""
        tables, earlier = self._tables, self.by_model() if models else {}
        expired = defaultdict(list)
        for model in models:
            if len(runs := earlier.get(model.key, [])) >= MODEL_RUNS_KEPT:
                expired[runs[-MODEL_RUNS_KEPT].run].append(model.key)
        with tables.transaction():
            highest = exp.select(exp.Max(this=exp.column("run"))).from_(tables.table("runs"))
            number = (
                max((int(run or 0) for (run,) in tables.fetch(highest.where(self._here()))), default=0) + 1
            )
            tables.insert("runs", [(self._environment, number, at, status, round(seconds * 1000))])
            tables.insert(
                "model_runs", [(self._environment, number, at, *_fields(model)) for model in models]
            )
            if number > RUNS_KEPT:
                tables.delete("runs", self._here().and_(exp.column("run") <= number - RUNS_KEPT))
            for last, keys in expired.items():
                for some in batches(keys):
                    old = exp.column("model").isin(*some).and_(exp.column("run") <= last)
                    tables.delete("model_runs", self._here().and_(old))
        return number

    def reconciliations(self) -> list[StoredVerdict]:
        """The latest result of each rule."""
        return [
            StoredVerdict(key, version, at, ReconciliationEntry.model_validate_json(entry))
            for _, _, key, version, at, entry in self._tables.rows("reconciliations", self._here())
        ]

    def set_reconciliations(self, verdicts: Sequence[StoredVerdict]) -> None:
        rows = [
            (self._environment, entry.name, key, version, at, entry.model_dump_json())
            for key, version, at, entry in verdicts
        ]
        with self._tables.transaction():
            self._tables.delete("reconciliations", self._here())
            self._tables.insert("reconciliations", rows)

    def _here(self) -> exp.Condition:
        return exp.column("environment").eq(self._environment)


def _fields(run: ModelRun) -> tuple[object, ...]:
    times, elapsed = json.dumps(run.times.ranges), round(run.seconds * 1000)
    return (
        run.key,
        run.version,
        run.status.value,
        times,
        run.intervals,
        run.rows,
        elapsed,
        run.error,
        run.ended,
    )
