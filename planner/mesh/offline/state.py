"""A state that exists only in memory: production as it would be had a version been built in full."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlmesh.core.engine_adapter import DuckDBEngineAdapter
from sqlmesh.core.environment import Environment, EnvironmentStatements
from sqlmesh.core.snapshot import Snapshot, SnapshotChangeCategory, SnapshotId, missing_intervals
from sqlmesh.core.state_sync import EngineAdapterStateSync

from planner.documents.dbt import Declarations
from planner.domain.times import Times
from planner.mesh.offline.config import refuse_to_connect


@dataclass(frozen=True)
class OfflineVersion:
    """What a plan would have stored of a project."""

    snapshots: Sequence[Snapshot] = ()
    statements: list[EnvironmentStatements] = field(default_factory=list)
    requirements: dict[str, str] = field(default_factory=dict)
    dbt: Mapping[Path, Declarations] = field(default_factory=dict)


class AssumedState(EngineAdapterStateSync):
    """A state in which production holds `version`, built from its start until `moment`, and nothing else."""

    def __init__(self, version: OfflineVersion, moment: int, cache_dir: Path) -> None:
        super().__init__(_EmptyDatabase(refuse_to_connect), "sqlmesh", cache_dir=cache_dir)
        self._version = version
        self._snapshots = {snapshot.snapshot_id: snapshot for snapshot in version.snapshots}
        for snapshot in version.snapshots:
            snapshot.categorize_as(SnapshotChangeCategory.BREAKING)
            snapshot.unpaused_ts = moment
        for snapshot, lacks in missing_intervals(self._snapshots, end=moment, execution_time=moment).items():
            snapshot.intervals = list(Times.of(lacks))
        self._production = Environment(
            name="prod",
            snapshots=[snapshot.table_info for snapshot in version.snapshots],
            start_at=min((s.intervals[0][0] for s in version.snapshots if s.intervals), default=moment),
            plan_id="assumed",
            finalized_ts=moment,
            requirements=version.requirements,
        )

    def get_environment(self, environment: str) -> Environment | None:
        return self._production if environment == "prod" and self._snapshots else None

    def get_environment_statements(self, environment: str) -> list[EnvironmentStatements]:
        return self._version.statements

    def get_snapshots(self, snapshot_ids: Iterable[Any]) -> dict[SnapshotId, Snapshot]:
        wanted = (snapshot.snapshot_id for snapshot in snapshot_ids)
        return {s_id: self._snapshots[s_id].copy() for s_id in wanted if s_id in self._snapshots}

    def refresh_snapshot_intervals(self, snapshots: Iterable[Snapshot]) -> list[Snapshot]:
        built = {(s.name, s.version): s.intervals for s in self._version.snapshots}
        refreshed = list(snapshots)
        for snapshot in refreshed:
            snapshot.intervals = list(built.get((snapshot.name, snapshot.version), ()))
        return refreshed

    def max_interval_end_per_model(
        self, environment: str, models: set[str] | None = None, ensure_finalized_snapshots: bool = False
    ) -> dict[str, int]:
        built = (s for s in self._version.snapshots if s.intervals and (models is None or s.name in models))
        return {snapshot.name: snapshot.intervals[-1][1] for snapshot in built}


class _EmptyDatabase(DuckDBEngineAdapter):
    def table_exists(self, *_: Any, **__: Any) -> bool:
        return False

    def fetchone(self, *_: Any, **__: Any) -> None:
        return None

    def fetchall(self, *_: Any, **__: Any) -> list[tuple[Any, ...]]:
        return []
