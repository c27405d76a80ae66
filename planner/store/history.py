"""What applies cost, and why history was left unrepaired or destroyed. See docs/approval.md."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Final

from sqlglot import exp

from planner.domain.errors import PlannerError
from planner.domain.history import Measurement
from planner.domain.records import Database
from planner.report.documents import Decision

FORMAT_VERSION: Final = 1
MEASUREMENTS_KEPT: Final = 5
"""For each model."""

_TABLES: Final = {
    "costs": {
        "model": "text",
        "serial": "bigint",
        "unit": "text",
        "intervals": "bigint",
        "milliseconds": "bigint",
        "row_count": "bigint",
    },
    "decisions": {
        "plan_id": "text",
        "environment": "text",
        "model": "text",
        "kind": "text",
        "reason": "long_text",
        "decided_by": "text",
        "decided_at": "text",
    },
    # Last, so that its row proves the others to exist.
    "history_format": {"version": "bigint"},
}
_ROWS_AT_ONCE: Final = 200


class History:
    """Reading creates nothing."""

    def __init__(self, database: Database, schema: str) -> None:
        self._database, self._schema = database, schema

    def measurements(self) -> Mapping[str, Sequence[Measurement]]:
        """By model, oldest first."""
        found = defaultdict(list)
        for model, _, unit, intervals, milliseconds, rows in sorted(self._rows("costs"), key=lambda r: r[1]):
            found[model].append(Measurement(model, unit, intervals, milliseconds / 1000, rows))
        return dict(found)

    def add_measurements(self, measurements: Sequence[Measurement]) -> None:
        if not measurements:
            return
        self._prepare()
        serials = defaultdict(list)
        for model, serial, *_ in self._rows("costs"):
            serials[model].append(serial)
        rows, expired = [], defaultdict(list)
        for each in measurements:
            serial = max(serials[each.model], default=0) + 1
            rows.append(
                (each.model, serial, each.unit, each.intervals, round(each.seconds * 1000), each.rows)
            )
            if serial > MEASUREMENTS_KEPT:
                expired[serial - MEASUREMENTS_KEPT].append(each.model)
        with self._database.transaction():
            for last, models in expired.items():
                old = exp.column("model").isin(*models).and_(exp.column("serial") <= last)
                self._database.execute(exp.delete(self._table("costs"), where=old))
            self._insert("costs", rows)

    def decisions(self, environment: str) -> list[Decision]:
        """Oldest first."""
        found = (
            Decision(model=model, kind=kind, reason=reason, by=by, at=at)
            for _, where, model, kind, reason, by, at in self._rows("decisions")
            if where == environment
        )
        return sorted(found, key=lambda decision: decision.at)

    def add_decisions(self, plan_id: str, environment: str, decisions: Sequence[Decision]) -> None:
        if decisions:
            self._prepare()
            rows = [(plan_id, environment, d.model, d.kind, d.reason, d.by, d.at) for d in decisions]
            self._insert("decisions", rows)

    def _exists(self) -> bool:
        table = self._table("history_format")
        if not self._database.has_table(table):
            return False
        found = max((row[0] for row in self._database.fetch(exp.select("version").from_(table))), default=0)
        if found > FORMAT_VERSION:
            raise PlannerError(
                f"The costs and decisions in the schema {self._schema} have format {found}, and this release "
                f"reads up to {FORMAT_VERSION}: a newer planner wrote them. Upgrade sqlmesh-planner."
            )
        return bool(found)

    def _prepare(self) -> None:
        if not self._exists():
            for name, columns in _TABLES.items():
                self._database.create_table(self._table(name), columns)
            self._insert("history_format", [(FORMAT_VERSION,)])

    def _rows(self, name: str) -> Sequence[tuple[Any, ...]]:
        query = exp.select(*map(exp.column, _TABLES[name])).from_(self._table(name))
        return self._database.fetch(query) if self._exists() else ()

    def _insert(self, name: str, rows: Sequence[tuple[object, ...]]) -> None:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            values = exp.values(rows[start : start + _ROWS_AT_ONCE])
            self._database.execute(exp.insert(values, self._table(name), columns=list(_TABLES[name])))

    def _table(self, name: str) -> exp.Table:
        return exp.table_(name, db=self._schema)
