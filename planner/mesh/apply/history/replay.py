"""Runs a model's query on today's inputs, to tell what an edit did from what the sources did.

The rows go into a scratch table. No statement of the model runs, and nothing is audited or recorded.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from sqlglot import exp
from sqlmesh.core.context import ExecutionContext
from sqlmesh.core.macros import RuntimeStage
from sqlmesh.core.snapshot import Snapshot

from planner.analysis.backfill.history import shrunk
from planner.domain.times import NEVER, Times
from planner.mesh.apply.stages import PRODUCTION, Stages
from planner.mesh.state import scratch
from planner.mesh.state.batches import batches, during
from planner.mesh.state.stored_table import StoredTable
from planner.mesh.state.tables import stored

if TYPE_CHECKING:
    from sqlmesh.core.engine_adapter._typing import QueryOrDF


@dataclass(frozen=True)
class Parents:
    """How a replay reads the parents, whose old tables say nothing about today's sources.

    By default, each is read as it is stored.
    """

    is_refreshed: Callable[[str], bool] = lambda _: False
    """Whether the plan computes the table again, so that its query is replayed too."""
    lost: Mapping[str, Times] = field(default_factory=dict)
    """The intervals to leave out of each table."""
    again: Mapping[str, Times] = field(default_factory=dict)
    """The intervals of time-range tables whose queries are replayed as well."""
    only_if_fewer: bool = True
    """Whether `again` holds only where those queries give fewer rows today."""
    needless: Callable[[], Mapping[str, Collection[str]]] = dict
    """The columns that stay empty in each replayed table."""


class Replay:
    """The queries of one version of the project, each over that version's own tables."""

    def __init__(
        self, stages: Stages, snapshots: Mapping[str, Snapshot], purpose: str, parents: Parents | None = None
    ) -> None:
        self.snapshots, self.parents = snapshots, parents or Parents()
        self._stages, self._purpose, self._again = stages, purpose, self.parents.again
        self._variants: list[Replay] = []
        self._twins: dict[str, Snapshot] = {}
        self._views: dict[str, Snapshot] = {}
        self._whole: set[str] = set()

    def variant(self, purpose: str, parents: Parents) -> Replay:
        """The same queries, with scratch tables of their own."""
        self._variants.append(Replay(self._stages, self.snapshots, f"{self._purpose} {purpose}", parents))
        return self._variants[-1]

    def run(self, like: StoredTable, key: str, times: Times, columns: Sequence[str]) -> StoredTable:
        """A table with the shape of `like`, in which these columns hold the query's rows."""
        snapshot, adapter = self.snapshots[key], like.adapter
        twin = self._twins[key] = scratch.twin(snapshot, self._purpose)
        self._whole.discard(key)
        self._stages.snapshot_evaluator.create_physical_schemas([twin], PRODUCTION)
        scratch.drop(adapter, twin)
        adapter.ctas(twin.table_name(), exp.select("*").from_(like.name.copy()).where(exp.false()))
        itself = snapshot if snapshot.is_incremental_by_time_range else twin
        if itself is twin and snapshot.depends_on_self:
            columns = [name for name in like.types if name not in snapshot.model.managed_columns]
        types = {name: like.types[name] for name in columns}
        for rows in self._batches(like, itself, times, columns):
            adapter.insert_append(twin.table_name(), rows, target_columns_to_types=types)
        return like.named(exp.to_table(twin.table_name()))

    def _batches(
        self, like: StoredTable, itself: Snapshot, times: Times, columns: Sequence[str]
    ) -> Iterator[QueryOrDF]:
        """The query's rows in each batch. Where the model reads its own table, it reads that of `itself`."""
        snapshot = self.snapshots[itself.name]
        model, snapshots, expanded = snapshot.model, *self._inputs(snapshot)
        is_by_time = snapshot.is_incremental_by_time_range
        context = ExecutionContext(
            like.adapter,
            {**snapshots, itself.name: itself},
            PRODUCTION,
            default_dialect=model.dialect,
            default_catalog=model.default_catalog,
        )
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
                    within = during(model, like.types, Times.between(start, end)) if is_by_time else None
                    names = (exp.column(name, quoted=True) for name in columns)
                    yield exp.select(*names).from_(rows.subquery("q")).where(within)
                else:
                    yield rows[list(columns)]

    def drop(self) -> None:
        """With the tables of the replays that were made from this one."""
        while self._variants:
            self._variants.pop().drop()
        for twin in (*self._views.values(), *self._twins.values()):
            scratch.drop(self._stages.adapter(twin), twin, is_view=twin is self._views.get(twin.name))
        self._twins, self._views, self._whole = {}, {}, set()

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
                expanded |= inlined | ({key} if {*self._whole, *self._views} & above.keys() else set())
            elif _can_be_replayed_whole(parent) and self.parents.is_refreshed(key):
                if key not in self._whole:
                    table = StoredTable.of(self._stages.adapter(parent), parent)
                    self._run_parent(table, key, stored(parent))
                    self._whole.add(key)
                found[key] = self._twins[key]
            elif key in self.parents.lost or key in self._again:
                found[key] = self._amended(parent)
        return found, expanded

    def _run_parent(self, table: StoredTable, key: str, times: Times) -> StoredTable:
        left_out = self.parents.needless().get(key, ())
        columns = [name for name in table.types if name == table.axis or name not in left_out]
        return self.run(table, key, times, columns or list(table.types))

    def _amended(self, snapshot: Snapshot) -> Snapshot:
        """A view of the snapshot's table without what it has lost, and with today's rows where asked."""
        key = snapshot.name
        if key not in self._views:
            table = StoredTable.of(self._stages.adapter(snapshot), snapshot)
            again, columns = self._fewer_today(table, key), list(table.types)
            left_out = again | self.parents.lost.get(key, NEVER)
            if not left_out:
                self._again = {name: times for name, times in self._again.items() if name != key}
                return snapshot
            others = during(snapshot.model, table.types, left_out).not_() if table.axis else exp.false()
            rows: exp.Query = table.rows(columns).where(others)
            if again:
                today = self._run_parent(table, key, _span(again))
                rows = rows.union(today.rows(columns, again), distinct=False)
            view = self._views[key] = scratch.twin(snapshot, f"{self._purpose} view")
            self._stages.snapshot_evaluator.create_physical_schemas([view], PRODUCTION)
            table.adapter.create_view(view.table_name(), rows)
        return self._views[key]

    def _fewer_today(self, table: StoredTable, key: str) -> Times:
        """Of the intervals in `again`, those for which the query gives fewer rows than the table holds.

        Counting needs only the time column, and mostly shows that no full replay is needed.
        """
        if not (times := self._again.get(key, NEVER)) or not self.parents.only_if_fewer:
            return times
        snapshot, span, axis = self.snapshots[key], _span(times), [table.axis or ""]
        today: Counter[Times] = Counter()
        if snapshot.model.is_sql:
            for rows in self._batches(table, snapshot, span, axis):
                today.update(table.counts(span, rows=cast(exp.Query, rows)))
        else:
            today.update(self.run(table, key, span, axis).counts(span))
        return times & shrunk(table.counts(span), today, table.unit)


def _span(times: Times) -> Times:
    """One range around all of these. One query over it costs less than one for each of many ranges."""
    return Times.between(times.start, times.end)


def _can_be_replayed_whole(snapshot: Snapshot) -> bool:
    """Whether its table is just its query's rows, and is not cut by time."""
    is_special = snapshot.is_incremental_by_time_range or snapshot.is_scd_type_2 or snapshot.is_seed
    return (
        bool(stored(snapshot)) and snapshot.is_materialized and not (is_special or snapshot.depends_on_self)
    )
