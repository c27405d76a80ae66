"""What a snapshot says of its table: the table's id and intervals, and whether it is borrowed."""

from __future__ import annotations

from sqlmesh.core.snapshot import Snapshot, SnapshotTableInfo

from planner.domain.records import SnapshotKey, TableId
from planner.domain.times import Times

AnySnapshot = Snapshot | SnapshotTableInfo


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
