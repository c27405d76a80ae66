"""What production holds, and whether a dev environment's tables can be believed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from sqlmesh.core.environment import Environment
from sqlmesh.core.snapshot import Snapshot, SnapshotId, SnapshotTableInfo

from planner.domain.records import SnapshotKey, TableId
from planner.domain.times import Times

AnySnapshot = Snapshot | SnapshotTableInfo


@dataclass(frozen=True)
class Production:
    environment: Environment | None

    @cached_property
    def snapshots(self) -> dict[str, SnapshotTableInfo]:
        return {info.name: info for info in self.environment.snapshots} if self.environment else {}

    @property
    def plan_id(self) -> str | None:
        return self.environment.plan_id if self.environment else None

    def table(self, key: str) -> TableId | None:
        return table_id(self.snapshots[key]) if key in self.snapshots else None

    def has_table_of(self, snapshot: AnySnapshot) -> bool:
        return self.table(snapshot.name) == table_id(snapshot)

    def has(self, s_id: SnapshotId) -> bool:
        return s_id.name in self.snapshots and self.snapshots[s_id.name].snapshot_id == s_id

    def takes_on_trust(self, snapshots: Iterable[AnySnapshot], vouched: Collection[SnapshotKey]) -> bool:
        """Whether any of them shares a table on SQLMesh's word alone."""
        return any(
            borrows_table(s) and not self.has(s.snapshot_id) and snapshot_key(s) not in vouched
            for s in snapshots
        )


def borrows_table(snapshot: AnySnapshot) -> bool:
    """Whether it claims to be equal to an earlier snapshot. A forward-only one claims no such thing."""
    return (
        snapshot.is_model
        and snapshot.is_no_rebuild
        and not snapshot.is_forward_only
        and not snapshot.is_symbolic
    )


def table_id(snapshot: AnySnapshot) -> TableId:
    return TableId(snapshot.name, snapshot.version or "")


def snapshot_key(snapshot: AnySnapshot) -> SnapshotKey:
    return SnapshotKey(snapshot.name, snapshot.identifier)


def stored(snapshot: Snapshot) -> Times:
    return Times.of(snapshot.intervals)
