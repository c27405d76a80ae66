"""What an environment holds and runs, as SQLMesh's state has it. The project's files play no part."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property

from sqlglot import exp
from sqlmesh.core.environment import Environment
from sqlmesh.core.snapshot import DeployabilityIndex, missing_intervals
from sqlmesh.utils.date import to_timestamp

from planner.domain.model import Kind, Model
from planner.domain.records import TableId
from planner.domain.times import Times
from planner.mesh.clock import moment_of as moment_of
from planner.mesh.comparison_tables import Gateway
from planner.mesh.environments import existing
from planner.mesh.intervals import IntervalLog
from planner.mesh.models import Models, convert, unit_of
from planner.mesh.project import Project
from planner.reach.lineage_names import display_names
from planner.release.runs import ModelRun, Status
from planner.release.time_axes import Pace, pace


def existing_environment(project: Project, name: str | None) -> Environment:
    return existing(project, name)


def gateway_of(project: Project, name: str | None) -> Gateway:
    context = project.context
    return Gateway(context.snapshot_evaluator.get_adapter(name), context.secrets, with_values=False)


class Deployed:
    def __init__(self, project: Project, name: str | None) -> None:
        self.project, self.environment = project, existing_environment(project, name)
        self.name = self.environment.name
        state = project.context.state_sync
        found = [snapshot.copy() for snapshot in state.get_snapshots(self.environment.snapshots).values()]
        state.refresh_snapshot_intervals(found)
        self.snapshots = {snapshot.name: snapshot for snapshot in found}
        self._gateways: dict[str | None, Gateway] = {}

    @cached_property
    def models(self) -> Mapping[str, Model]:
        def converted(key: str) -> Model:
            snapshot = self.snapshots[key]
            return convert(snapshot.node, self.project.context.engine_of(snapshot.model_gateway))

        return Models(self.snapshots, converted)

    @cached_property
    def sources(self) -> Mapping[str, str | None]:
        """The tables that no model builds, declared or only read, each with its gateway."""
        found = {key: s.model_gateway for key, s in self.snapshots.items() if s.is_external}
        for snapshot in self.snapshots.values():
            for key in snapshot.node.depends_on or ():
                if key not in self.snapshots or (self.snapshots[key].is_external and found[key] is None):
                    found[key] = found.get(key) or snapshot.model_gateway
        return found

    @cached_property
    def names(self) -> Mapping[str, str]:
        return display_names({*self.snapshots, *self.sources}, self.models)

    @cached_property
    def index(self) -> DeployabilityIndex:
        if self.name == "prod":
            return DeployabilityIndex.all_deployable()
        return DeployabilityIndex.create(list(self.snapshots.values()))

    def kind(self, key: str) -> Kind:
        return Kind.EXTERNAL if key in self.sources else self.models[key].kind

    def gateway(self, key: str) -> Gateway:
        name = self.sources[key] if key in self.sources else self.snapshots[key].model_gateway
        if name not in self._gateways:
            self._gateways[name] = gateway_of(self.project, name)
        return self._gateways[name]

    def table(self, key: str) -> exp.Table | None:
        """Where its rows are. None for an embedded model or an audit."""
        if key in self.sources:
            return exp.to_table(key)
        snapshot = self.snapshots[key]
        if not snapshot.is_model or snapshot.is_symbolic:
            return None
        return exp.to_table(snapshot.table_name(self.index.is_representative(snapshot)))

    def published(self, key: str) -> exp.Table | None:
        """The view by which people read a model, where the environment has one."""
        snapshot, promoted = self.snapshots[key], self._promoted
        if self.table(key) is None or key not in promoted:
            return None
        if not snapshot.virtual_environment_mode.is_full and self.name == "prod":
            return None
        naming, dialect = self.environment.naming_info, self.gateway(key).dialect
        return snapshot.qualified_view_name.table_for_environment(naming, dialect=dialect)

    def version(self, key: str) -> str:
        return self.snapshots[key].version or ""

    def held(self, key: str) -> Times:
        snapshot = self.snapshots[key]
        return Times.of(
            snapshot.intervals if self.index.is_representative(snapshot) else snapshot.dev_intervals
        )

    def is_latest(self, run: ModelRun) -> bool:
        """Whether the table is as that run left it. A restatement, for one, writes it again."""
        if not run.is_current(self.version(run.key), self.held(run.key)):
            return False
        return run.status is not Status.SUCCEEDED or self.is_unwritten_since(run.key, run.version, run.ended)

    def is_unwritten_since(self, key: str, version: str, moment: int) -> bool:
        """`moment` is by the clock."""
        return version == self.version(key) and not self._log.writes(TableId(key, version), moment)

    def overdue(self, now: int) -> dict[str, Times]:
        """The intervals that a run at `now` would have to add. Those that it looks back on are left out."""
        start = None if self.name == "prod" else self.environment.start_at
        missing = missing_intervals(
            list(self.snapshots.values()), start, now, execution_time=now, deployability_index=self.index
        )
        found = {}
        for snapshot, intervals in missing.items():
            times = Times.of(intervals).aligned(unit_of(snapshot.node)) - self.held(snapshot.name)
            # An interval that is still open is never stored, though a model may be allowed to compute it.
            times &= Times.between(times.start, unit_of(snapshot.node).floor(now))
            if not snapshot.is_incremental:
                times &= Times.between(self.held(snapshot.name).end, times.end)
            if times and snapshot.is_model:
                found[snapshot.name] = times
        return found

    def paces(self, keys: Collection[str], overdue: Mapping[str, Times], now: int) -> dict[str, Pace]:
        """Of the models that are computed into a table on a schedule."""
        found = {}
        for key in keys:
            if key in self.sources or not self.kind(key).has_table or self.kind(key) is Kind.SEED:
                continue
            node, held = self.snapshots[key].node, self.held(key)
            due = overdue[key].end if key in overdue else held.end
            if held or key in overdue:
                tick = node.cron_floor(now)
                step = to_timestamp(node.cron_next(tick)) - to_timestamp(tick)
                found[key] = pace(unit_of(node), step, held.end if held else overdue[key].start, due)
        return found

    def can_be_held_back(self, key: str) -> bool:
        snapshot = self.snapshots.get(key)
        return bool(snapshot and snapshot.is_model and (snapshot.model.audits or snapshot.model.signals))

    @cached_property
    def _log(self) -> IntervalLog:
        return IntervalLog(self.project.context.state_sync)

    @cached_property
    def _promoted(self) -> Collection[str]:
        return {info.name for info in self.environment.promoted_snapshots}
