"""Runs a model's query on today's inputs, to tell what an edit did from what the sources did.

The rows go into a scratch table. No statement of the model runs, and nothing is audited or recorded.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlglot import exp
from sqlmesh.core.context import ExecutionContext
from sqlmesh.core.macros import RuntimeStage
from sqlmesh.core.snapshot import Snapshot

from planner.domain.times import Times
from planner.mesh import scratch
from planner.mesh.batches import batches, during
from planner.mesh.production import stored
from planner.mesh.stages import PRODUCTION, Stages
from planner.mesh.stored_table import StoredTable


class Replay:
    """The queries of one version of the project, each over that version's own tables.

    `refreshed` are the full tables that the plan computes again. What they held before says nothing about
    today's sources, so their queries are replayed too.
    """

    def __init__(
        self, stages: Stages, snapshots: Mapping[str, Snapshot], refreshed: Collection[str], purpose: str
    ) -> None:
        self.snapshots = snapshots
        self._stages, self._refreshed, self._purpose = stages, refreshed, purpose
        self._twins: dict[str, Snapshot] = {}
        self._whole: set[str] = set()

    def run(self, like: StoredTable, key: str, times: Times, columns: Sequence[str]) -> StoredTable:
        """A table with the shape of `like`, in which these columns hold the query's rows."""
        snapshot, adapter = self.snapshots[key], like.adapter
        model, snapshots, expanded = snapshot.model, *self._inputs(snapshot)
        twin = self._twins[key] = scratch.twin(snapshot, self._purpose)
        self._whole.discard(key)
        self._stages.snapshot_evaluator.create_physical_schemas([twin], PRODUCTION)
        scratch.drop(adapter, twin)
        adapter.ctas(twin.table_name(), exp.select("*").from_(like.name.copy()).where(exp.false()))
        is_by_time = snapshot.is_incremental_by_time_range
        if not is_by_time and snapshot.depends_on_self:
            columns = [name for name in like.types if name not in model.managed_columns]
        context = ExecutionContext(
            adapter,
            {**snapshots, key: snapshot if is_by_time else twin},
            PRODUCTION,
            default_dialect=model.dialect,
            default_catalog=model.default_catalog,
        )
        types = {name: like.types[name] for name in columns}
        for start, end in batches(model, times) if snapshot.is_incremental else [(times.start, times.end)]:
            arguments: dict[str, Any] = {"expand": expanded} if model.is_sql else {}
            for rows in model.render(
                context=context,
                start=start,
                end=end,
                execution_time=self._stages.plan.execution_time,
                snapshot=snapshot,
                runtime_stage=RuntimeStage.EVALUATING if is_by_time else RuntimeStage.CREATING,
                snapshot_table_exists=is_by_time,
                **arguments,
            ):
                if isinstance(rows, exp.Query):
                    rows = exp.select(*(exp.column(name, quoted=True) for name in types)).from_(
                        rows.subquery("q")
                    )
                    rows = rows.where(
                        during(model, like.types, Times.between(start, end)) if is_by_time else None
                    )
                else:
                    rows = rows[list(types)]
                adapter.insert_append(twin.table_name(), rows, target_columns_to_types=types)
        return like.named(exp.to_table(twin.table_name()))

    def drop(self) -> None:
        for twin in self._twins.values():
            scratch.drop(self._stages.adapter(twin), twin)
        self._twins, self._whole = {}, set()

    def _inputs(self, snapshot: Snapshot) -> tuple[dict[str, Snapshot], set[str]]:
        """The snapshots that its query can name, and the views to inline on the way to a replayed table."""
        found: dict[str, Snapshot] = {}
        expanded: set[str] = set()
        for parent in filter(None, (self.snapshots.get(s_id.name) for s_id in snapshot.parents)):
            key = parent.name
            found[key] = parent
            if parent.is_view or parent.is_embedded:
                above, inlined = self._inputs(parent)
                found |= above
                expanded |= inlined | ({key} if self._whole & above.keys() else set())
            elif key in self._refreshed and parent.is_full and not parent.depends_on_self and stored(parent):
                if key not in self._whole:
                    table = StoredTable.of(self._stages.adapter(parent), parent)
                    self.run(table, key, stored(parent), list(table.types))
                    self._whole.add(key)
                found[key] = self._twins[key]
        return found, expanded
