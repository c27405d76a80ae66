"""Stores what later applies need to know about each table and each promotion."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Final

from sqlglot import exp

from planner.domain.records import Database, HistoryCheck, Provenance, SnapshotKey, TableId, Watch
from planner.domain.times import Times
from planner.store.tables import Layout, Tables, batches

_LAYOUT: Final = Layout(
    "records",
    "format",
    {
        "provenance": {"model": "text", "version": "text", "document": "long_text"},
        "vouched": {"model": "text", "identifier": "text"},
        "promotions": {"plan_id": "text", "previous_plan_id": "text"},
    },
)


class Store:
    """The provenance of tables, the verified reuses and the promotions. Reading them creates no table."""

    def __init__(self, database: Database, schema: str) -> None:
        self._tables = Tables(database, schema, _LAYOUT)

    def provenance(self) -> Mapping[TableId, Provenance]:
        return self._provenance

    def set_provenance(self, tables: Mapping[TableId, Provenance]) -> None:
        changed = {
            table: new for table, new in tables.items() if self._provenance.get(table, Provenance()) != new
        }
        if not changed:
            return
        with self._tables.transaction():
            for known in batches([table for table in changed if table in self._provenance]):
                rows = (
                    exp.column("model").eq(t.model).and_(exp.column("version").eq(t.version)) for t in known
                )
                self._tables.delete("provenance", exp.or_(*rows))
            self._tables.insert("provenance", [(*table, _encode(new)) for table, new in changed.items()])
        self._provenance.update(changed)

    def verified_reuse(self) -> Collection[SnapshotKey]:
        return self._verified_reuse

    def add_verified_reuse(self, snapshots: Iterable[SnapshotKey]) -> None:
        new = sorted(set(snapshots) - self._verified_reuse)
        self._tables.insert("vouched", new)
        self._verified_reuse.update(new)

    def promotions(self) -> Mapping[str, str | None]:
        return {plan_id: previous for plan_id, previous in self._tables.rows("promotions")}  # noqa: C416

    def add_promotion(self, plan_id: str, previous: str | None) -> None:
        self._tables.insert("promotions", [(plan_id, previous)])

    def forget(self) -> None:
        """Drops the cached rows, since another process may have written meanwhile."""
        for name in ("_provenance", "_verified_reuse"):
            vars(self).pop(name, None)

    @cached_property
    def _provenance(self) -> dict[TableId, Provenance]:
        rows = self._tables.rows("provenance")
        return {TableId(model, version): _decode(text) for model, version, text in rows}

    @cached_property
    def _verified_reuse(self) -> set[SnapshotKey]:
        return {SnapshotKey(*row) for row in self._tables.rows("vouched")}


def _encode(provenance: Provenance) -> str:
    watch, check = provenance.watch, provenance.check
    return json.dumps(
        {
            "carried": provenance.carried.ranges,
            "carried_from": provenance.carried_from,
            "reused": provenance.reused.ranges,
            "watch": watch
            and {"counterpart": watch.counterpart, "since": watch.since, "plan_id": watch.plan_id},
            "kept": provenance.kept.ranges,
            "is_kept_for_now": provenance.is_kept_for_now,
            "check": check
            and {
                "identifier": check.identifier,
                "against": check.against,
                "at": check.at,
                "intact": check.intact.ranges,
                "lost": check.lost.ranges,
                "lost_rows": check.lost_rows,
            },
        }
    )


def _decode(text: str) -> Provenance:
    document = json.loads(text)
    watch, check = document["watch"], document.get("check")
    return Provenance(
        carried=Times.of(document["carried"]),
        carried_from=_table_id(document["carried_from"]),
        reused=Times.of(document["reused"]),
        watch=watch and Watch(_table_id(watch["counterpart"]), watch["since"], watch["plan_id"]),
        kept=Times.of(document.get("kept", ())),
        is_kept_for_now=document.get("is_kept_for_now", False),
        check=check
        and HistoryCheck(
            check["identifier"],
            TableId(*check["against"]),
            check["at"],
            Times.of(check["intact"]),
            Times.of(check["lost"]),
            check["lost_rows"],
        ),
    )


def _table_id(pair: list[str] | None) -> TableId | None:
    return TableId(*pair) if pair else None
