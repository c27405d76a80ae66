"""Stores the runs of `contracts check` in the state database. See docs/stored-formats.md."""

from __future__ import annotations

import time
from typing import Final

from sqlglot import exp

from planner.documents.contract_checks import CheckHistory, CheckReport
from planner.domain.errors import PlannerError
from planner.domain.records import Database
from planner.store.tables import Layout, Tables, read_document

_RUNS: Final = "contract_checks"
_LAYOUT: Final = Layout(
    "contract checks",
    "contract_checks_format",
    {
        _RUNS: {
            "id": "text",
            "recorded_ms": "bigint",
            "contract": "text",
            "version": "text",
            "git_commit": "text",
            "outcome": "text",
            "report": "long_text",
        }
    },
)


class CheckRuns:
    """The stored history of contract checks. Reading it creates no table."""

    def __init__(self, database: Database, schema: str) -> None:
        self._tables, self._place = Tables(database, schema, _LAYOUT), f"{schema}.{_RUNS}"

    def add(self, run: CheckReport) -> None:
        recorded = time.time_ns() // 1_000_000
        row = (run.id, recorded, run.contract, run.version, run.commit, run.outcome, run.model_dump_json())
        self._tables.insert(_RUNS, [row])

    def latest(self, contract: str | None, major: int | None, limit: int | None) -> CheckHistory:
        query = self._tables.select(_RUNS, "id", "report")
        query = query.where(exp.column("contract").eq(exp.Literal.string(contract))) if contract else query
        if major is not None:
            query = query.where(exp.column("version").like(exp.Literal.string(f"{major}.%")))
        counted = self._tables.fetch(query.select("COUNT(*)", append=False))
        query = query.order_by("recorded_ms DESC", "id")
        rows = self._tables.fetch(query if limit is None else query.limit(limit))
        return CheckHistory(runs=[self._read(*row) for row in rows], total=counted[0][0] if counted else 0)

    def _read(self, identifier: str, text: str) -> CheckReport:
        try:
            return read_document(CheckReport, text, self._place)
        except ValueError:
            raise PlannerError(
                f"{self._place} has a damaged row, with the id {identifier}. Delete it."
            ) from None
