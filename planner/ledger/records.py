"""The ledger of releases. An apply writes only its own rows, so two applies at once lose nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple, TypeVar

from sqlglot import exp

from planner.documents.base import Document
from planner.documents.releases import Contents, Ending, Release
from planner.domain.errors import PlannerError
from planner.domain.records import Database
from planner.store.tables import Layout, Tables, read_document

_TABLE: Final = "releases"
_LAYOUT: Final = Layout(
    "releases",
    "releases_format",
    {
        _TABLE: {
            "plan_id": "text",
            "previous_plan_id": "text",
            "environment": "text",
            "serial": "bigint",
            "part": "text",
            "document": "long_text",
        }
    },
)
_D = TypeVar("_D", bound=Document)


class ReleaseHeader(NamedTuple):
    serial: int
    """Gives the order, since the clocks of two machines need not agree."""
    plan_id: str
    previous_plan_id: str | None
    environment: str


class Ledger:
    """The `releases` table, which holds each release, what it left in the environment, and how it ended."""

    def __init__(self, database: Database, schema: str) -> None:
        self._tables = Tables(database, schema, _LAYOUT)

    def heads(self) -> list[ReleaseHeader]:
        """The header of every release, oldest first."""
        query = self._tables.select(_TABLE, *ReleaseHeader._fields).where(exp.column("part").eq("release"))
        found = sorted((ReleaseHeader(*row) for row in self._tables.fetch(query)), key=lambda head: head[:2])
        # Two applies at once can both notice the same promotion by SQLMesh.
        first = {head.plan_id: head for head in reversed(found)}
        return [head for head in found if first[head.plan_id] is head]

    def releases(self, plan_ids: Sequence[str]) -> list[Release]:
        started, ended = self._read(Release, "release", plan_ids), self._read(Ending, "ending", plan_ids)
        return [started[plan_id].model_copy(update=dict(ended.get(plan_id, ()))) for plan_id in plan_ids]

    def contents(self, plan_id: str) -> Contents | None:
        return self._read(Contents, "contents", [plan_id]).get(plan_id)

    def add(self, entries: Sequence[tuple[Release, Contents]], serial: int) -> None:
        """Insert the releases in one statement, numbered from `serial` on."""
        rows = [
            self._row(release, number, part, document)
            for number, (release, contents) in enumerate(entries, serial)
            for part, document in (("release", release), ("contents", contents))
        ]
        self._tables.insert(_TABLE, rows)

    def replace(self, release: Release, contents: Contents, serial: int) -> None:
        """Rewrite the record of a release that is still under way."""
        with self._tables.transaction():
            self._tables.delete(_TABLE, exp.column("plan_id").eq(release.plan_id))
            self.add([(release, contents)], serial)

    def end(self, release: Release, ending: Ending) -> None:
        self._tables.insert(_TABLE, [self._row(release, None, "ending", ending)])

    @staticmethod
    def _row(release: Release, serial: int | None, part: str, document: Document) -> tuple[object, ...]:
        text = document.model_dump_json()
        return release.plan_id, release.previous_plan_id, release.environment, serial, part, text

    def _read(self, kind: type[_D], part: str, plan_ids: Sequence[str]) -> dict[str, _D]:
        if not plan_ids:
            return {}
        query = self._tables.select(_TABLE, "plan_id", "document").where(
            exp.column("part").eq(part), exp.column("plan_id").isin(*plan_ids)
        )
        place, found = self._tables.table(_TABLE).sql(), {}
        for plan_id, text in self._tables.fetch(query):
            try:
                found[plan_id] = read_document(kind, text, place)
            except ValueError:
                raise PlannerError(
                    f"The record of the plan {plan_id} in {place} is damaged. Restore or delete its rows."
                ) from None
        return found
