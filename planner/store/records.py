"""The records' tables. docs/formats.md describes them."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Final

from sqlglot import exp

from planner.domain.errors import PlannerError
from planner.domain.records import Database, Provenance, SnapshotKey, TableId, Watch
from planner.domain.times import Times

FORMAT_VERSION: Final = 1

_TABLES: Final = {
    "provenance": {"model": "text", "version": "text", "document": "long_text"},
    "vouched": {"model": "text", "identifier": "text"},
    "promotions": {"plan_id": "text", "previous_plan_id": "text"},
    # Last, so that its row proves the others to exist.
    "format": {"version": "bigint"},
}
_ROWS_AT_ONCE: Final = 200


class Store:
    """Reading creates nothing, so a plan leaves the state database as it was."""

    def __init__(self, database: Database, schema: str) -> None:
        self._database, self._schema = database, schema

    def provenance(self) -> Mapping[TableId, Provenance]:
        return self._provenance

    def set_provenance(self, tables: Mapping[TableId, Provenance]) -> None:
        changed = {
            table: new for table, new in tables.items() if self._provenance.get(table, Provenance()) != new
        }
        if not changed:
            return
        self._prepare()
        with self._database.transaction():
            for known in _batches([table for table in changed if table in self._provenance]):
                rows = (
                    exp.column("model").eq(t.model).and_(exp.column("version").eq(t.version)) for t in known
                )
                self._database.execute(exp.delete(self._table("provenance"), where=exp.or_(*rows)))
            self._insert("provenance", [(*table, _encode(new)) for table, new in changed.items()])
        self._provenance.update(changed)

    def vouched(self) -> Collection[SnapshotKey]:
        return self._vouched

    def vouch(self, snapshots: Iterable[SnapshotKey]) -> None:
        if new := sorted(set(snapshots) - self._vouched):
            self._prepare()
            self._insert("vouched", new)
            self._vouched.update(new)

    def promotions(self) -> Mapping[str, str | None]:
        return {plan_id: previous for plan_id, previous in self._rows("promotions")}  # noqa: C416

    def add_promotion(self, plan_id: str, previous: str | None) -> None:
        self._prepare()
        self._insert("promotions", [(plan_id, previous)])

    @cached_property
    def _provenance(self) -> dict[TableId, Provenance]:
        return {TableId(model, version): _decode(text) for model, version, text in self._rows("provenance")}

    @cached_property
    def _vouched(self) -> set[SnapshotKey]:
        return {SnapshotKey(*row) for row in self._rows("vouched")}

    @cached_property
    def _exists(self) -> bool:
        table = self._table("format")
        if not self._database.has_table(table):
            return False
        found = max(
            (version for (version,) in self._database.fetch(exp.select("version").from_(table))), default=0
        )
        if found > FORMAT_VERSION:
            raise PlannerError(
                f"The records in the schema {self._schema} have format {found}, and this release reads up to "
                f"{FORMAT_VERSION}: a newer planner wrote them. Upgrade sqlmesh-planner."
            )
        return bool(found)

    def _prepare(self) -> None:
        if not self._exists:
            for name, columns in _TABLES.items():
                self._database.create_table(self._table(name), columns)
            self._insert("format", [(FORMAT_VERSION,)])
            self._exists = True

    def _rows(self, name: str) -> Sequence[tuple[Any, ...]]:
        return (
            self._database.fetch(exp.select(*_TABLES[name]).from_(self._table(name))) if self._exists else ()
        )

    def _insert(self, name: str, rows: Sequence[tuple[object, ...]]) -> None:
        for batch in _batches(rows):
            values = exp.values([tuple(row) for row in batch])
            self._database.execute(exp.insert(values, self._table(name), columns=list(_TABLES[name])))

    def _table(self, name: str) -> exp.Table:
        return exp.table_(name, db=self._schema)


def _batches(rows: Sequence[Any]) -> Iterable[Sequence[Any]]:
    return (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))


def _encode(provenance: Provenance) -> str:
    watch = provenance.watch
    return json.dumps(
        {
            "carried": provenance.carried.ranges,
            "carried_from": provenance.carried_from,
            "reused": provenance.reused.ranges,
            "watch": watch
            and {"counterpart": watch.counterpart, "since": watch.since, "plan_id": watch.plan_id},
        }
    )


def _decode(text: str) -> Provenance:
    document = json.loads(text)
    watch = document["watch"]
    return Provenance(
        carried=Times.of(document["carried"]),
        carried_from=_table_id(document["carried_from"]),
        reused=Times.of(document["reused"]),
        watch=watch and Watch(_table_id(watch["counterpart"]), watch["since"], watch["plan_id"]),
    )


def _table_id(pair: list[str] | None) -> TableId | None:
    return TableId(*pair) if pair else None
