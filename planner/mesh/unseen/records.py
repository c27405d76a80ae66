"""Reads and writes the table `unseen_inputs`, which says what each snapshot was built with."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Final

from sqlglot import exp
from sqlmesh.core.snapshot import SnapshotId

from planner.domain.records import Database

_COLUMNS: Final = {"model": "text", "identifier": "text", "document": "long_text"}
_ROWS_AT_ONCE: Final = 200


@dataclass(frozen=True)
class BuildInputs:
    """What one snapshot was built with."""

    inputs: Mapping[str, str] = field(default_factory=dict)
    """A digest of each input, by its name."""
    code: str = ""
    """SQLMesh's data hash of the model as it was written, with no stamp of the planner's."""
    stamp: str | None = None
    """The model's own stamp."""
    is_set_aside: bool = False
    """Whether the snapshot is marked unrestorable only because its inputs have changed."""


class BuiltRecords:
    """The stored inputs of every snapshot. Reading them creates no table."""

    def __init__(self, database: Database, schema: str) -> None:
        self._database, self._table = database, exp.table_("unseen_inputs", db=schema)
        query = exp.select(*map(exp.column, _COLUMNS)).from_(self._table)
        rows = database.fetch(query) if database.has_table(self._table) else ()
        self.rows = {
            SnapshotId(name=name, identifier=i): BuildInputs(**json.loads(text)) for name, i, text in rows
        }

    def write(self, rows: Mapping[SnapshotId, BuildInputs]) -> None:
        changed = [(s_id, built) for s_id, built in rows.items() if self.rows.get(s_id) != built]
        if not changed:
            return
        self._database.create_table(self._table, _COLUMNS)
        with self._database.transaction():
            for start in range(0, len(changed), _ROWS_AT_ONCE):
                batch = changed[start : start + _ROWS_AT_ONCE]
                keys = (
                    exp.column("model").eq(s.name).and_(exp.column("identifier").eq(s.identifier))
                    for s, _ in batch
                )
                self._database.execute(exp.delete(self._table, where=exp.or_(*keys)))
                values = exp.values([(s.name, s.identifier, json.dumps(asdict(built))) for s, built in batch])
                self._database.execute(exp.insert(values, self._table, columns=list(_COLUMNS)))
        self.rows.update(changed)
