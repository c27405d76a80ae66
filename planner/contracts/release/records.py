"""Stores the contract files that each apply to production released. See docs/stored-formats.md."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Final

from sqlglot import exp

from planner.domain.records import Database
from planner.store.tables import Layout, Tables

KEPT: Final = 20
"""How many releases are kept for each project."""

_LAYOUT: Final = Layout(
    "released contracts",
    "contracts_format",
    {"contracts": {"project": "text", "serial": "bigint", "files": "long_text"}},
)


class ReleasedContracts:
    """The released contract files of one SQLMesh project, in a state that several may share."""

    def __init__(self, database: Database, schema: str, project: str) -> None:
        self._tables, self._project = Tables(database, schema, _LAYOUT), project
        self._is_ours = exp.column("project").eq(exp.Literal.string(project))

    def latest(self, count: int = 1) -> list[Mapping[str, str]]:
        """Each file's text by its path; the newest release first."""
        query = self._tables.select("contracts", "files").where(self._is_ours)
        return [
            json.loads(files) for (files,) in self._tables.fetch(query.order_by("serial DESC").limit(count))
        ]

    def add(self, files: Mapping[str, str]) -> None:
        with self._tables.transaction():
            serials = self._tables.fetch(self._tables.select("contracts", "serial").where(self._is_ours))
            serial = 1 + max((number for (number,) in serials), default=0)
            self._tables.insert("contracts", [(self._project, serial, json.dumps(dict(files)))])
            self._tables.delete("contracts", self._is_ours.and_(exp.column("serial") <= serial - KEPT))
