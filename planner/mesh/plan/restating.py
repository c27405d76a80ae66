"""Plans a restatement, or the rollback of one. As in SQLMesh, it runs the code that is deployed."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Final

from sqlmesh.core.context_diff import ContextDiff
from sqlmesh.core.plan import Plan
from sqlmesh.core.snapshot import Snapshot, SnapshotId
from sqlmesh.utils.date import is_date, now_timestamp

from planner.analysis.backfill import Task, Work
from planner.analysis.backfill.restatement import RestatementScope
from planner.domain.errors import PlannerError
from planner.domain.model import Kind
from planner.domain.modes import Mode
from planner.domain.phrases import did_you_mean, listed
from planner.domain.release_span import Replaced, Restatements
from planner.domain.request import Request
from planner.domain.times import DAY, MAX_TIME, MIN_TIME, NEVER, Times
from planner.mesh.compat.context import SteeredBuilder
from planner.mesh.convert.models import kind_of, unit_of
from planner.mesh.plan.analysis import PlanAnalysis
from planner.mesh.plan.batch_edges import rendered_for, safe_run
from planner.mesh.plan.placement import Placement
from planner.mesh.plan.proposal import PlanInputs, ProposedPlan
from planner.mesh.plan.schedule import Schedule
from planner.mesh.plan.table_choice import TableChoice
from planner.mesh.project.clock import moment_of
from planner.mesh.project.opening import Project
from planner.mesh.state.deployed import Deployed
from planner.mesh.state.tables import stored
from planner.mesh.unseen.changes import UnseenInputs

_MOST_NAMES: Final = 6
_OTHER_WORK: Final = {
    "select_models": "--select-model",
    "forward_only": "--forward-only",
    "forward_only_models": "--forward-only-model",
    "rebuild_models": "--rebuild-model",
    "include_unmodified": "--include-unmodified",
    "repair": "--repair",
    "create_from": "--create-from",
    "effective_from": "--effective-from",
    "enable_preview": "--enable-preview",
    "min_intervals": "--min-intervals",
    "run": "--run",
    "ignore_cron": "--ignore-cron",
}


@dataclass(frozen=True)
class RestatedPlacement(Placement):
    """People read every table of a restatement already, so all that it reaches is built in stand-ins."""

    def is_live(self, snapshot: Snapshot) -> bool:
        return True

    @cached_property
    def late(self) -> set[str]:
        return set(self.missing)

    @cached_property
    def published(self) -> set[str]:
        return {key for key in self.missing if self.analysis.snapshots[key].is_materialized}

    def preview(self, *, whole: bool) -> dict[str, Times]:
        return {}


@dataclass(frozen=True)
class ProposedRestatement(ProposedPlan):
    """A plan in which no code changes, and stored intervals are computed again or taken back."""

    named: Collection[str] = ()
    dates: Times = NEVER
    earlier: Restatements = field(default_factory=Restatements)

    @cached_property
    def unfinished(self) -> dict[str, Times]:
        """The intervals that an interrupted restatement took off SQLMesh's record, and nothing has filled."""
        found: dict[str, Times] = {}
        for each in self.earlier.unfinished:
            snapshot = self.analysis.snapshots.get(each.key)
            if snapshot and snapshot.version == each.version and (times := each.times - stored(snapshot)):
                found[each.key] = found.get(each.key, NEVER) | times
        return found

    @cached_property
    def restores(self) -> dict[str, list[Replaced]]:
        """For a rollback: the copies to take each table's rows from. They share no interval."""
        found: dict[str, list[Replaced]] = {}
        for each in self.earlier.undone:
            snapshot, known = self.analysis.snapshots[each.key], found.get(each.key, [])
            if snapshot.is_materialized and (snapshot.is_incremental_by_time_range or not known):
                times = _not_run_since(snapshot, each) - Times.union(other.times for other in known)
                found |= {each.key: [*known, replace(each, times=times)]} if times else {}
        return found

    @cached_property
    def scope(self) -> RestatementScope:
        analysis, holds, seeds = self.analysis, {}, dict(self.unfinished)
        reached = {*self.named, *self.restores, *seeds}
        for snapshot in analysis.order:
            reached.update(
                [snapshot.name] if any(parent.name in reached for parent in snapshot.parents) else []
            )
            if snapshot.name in reached and snapshot.is_model and not self.ban(snapshot):
                holds[snapshot.name] = stored(snapshot) | self.unfinished.get(snapshot.name, NEVER)
        for key in holds.keys() & self.restores.keys():
            is_by_time = analysis.snapshots[key].is_incremental_by_time_range
            restored = Times.union(each.times for each in self.restores[key]) if is_by_time else holds[key]
            seeds[key] = seeds.get(key, NEVER) | restored
        order = [key for key in analysis.snapshots if key in reached]
        return RestatementScope(analysis.backfill, order, holds, self.named, self.dates, seeds)

    def ban(self, snapshot: Snapshot) -> str | None:
        """Why the model's table may not be restated, as a clause."""
        is_productions = self.schedule.production.has_table_of(snapshot)
        if self.plan.is_dev and not is_productions and not self.index.is_deployable(snapshot):
            return "it is only a preview there"
        if self.plan.is_dev and (is_productions or snapshot.virtual_environment_mode.is_dev_only):
            return "its table is production's. Restate it in prod"
        if snapshot.disable_restatement and not self.plan.is_dev:
            return "its restatement is disabled"
        if kind_of(snapshot.node) is Kind.OTHER:
            return "its kind cannot be computed aside. `sqlmesh plan --restate-model` restates it in place"
        return None

    @cached_property
    def repaired(self) -> Mapping[str, Times]:
        snapshots, holds = self.analysis.snapshots, self.scope.holds
        return {
            key: safe_run(rendered_for(snapshots[key], snapshots), times, holds[key])
            for key, times in self.scope.bound.items()
        }

    @cached_property
    def due(self) -> Mapping[str, Times]:
        """What has come due is left to the schedule."""
        return {}

    @cached_property
    def placement(self) -> Placement:
        missing = {**dict.fromkeys(self.scope.views, NEVER), **self.repaired}
        production, is_dev = self.schedule.production, self.plan.is_dev
        return RestatedPlacement(self.analysis, production, self.versions, self.mode, is_dev, None, missing)

    @cached_property
    def tasks(self) -> Mapping[str, Task]:
        found, scope = {}, self.scope
        for key in self.analysis.snapshots:
            if key in scope.stock or key in self.placement.missing:
                times, holds = self.repaired.get(key, NEVER), scope.holds.get(key, NEVER)
                stock = scope.stock.get(key, NEVER) & holds
                found[key] = Task(times, work=Work(times), total=holds, stock=stock)
        return found

    @property
    def has_changes(self) -> bool:
        return bool(self.repaired)

    @property
    def warnings(self) -> list[str]:
        snapshots, environment = self.analysis.snapshots, self.plan.environment_naming_info.name
        found = [
            f"{snapshots[key].node.name} is not restated in {environment}, since {self.ban(snapshots[key])}."
            for key in self.scope.left
        ]
        if seeds := sorted(snapshots[key].node.name for key in self.named if snapshots[key].is_seed):
            found.append(f"A seed is not restated ({listed(seeds, _MOST_NAMES)}). Edit its file, and apply.")
        if self.named and not self.repaired and not found:
            found.append("No table at or below the selected models holds an interval between these dates.")
        if self.unfinished:
            found.append("An earlier restatement was interrupted. This plan finishes it too.")
        if edited := [snapshots[key].node.name for key in self.placement.missing if self._is_edited(key)]:
            found.append(
                f"A restatement runs the code that {environment} holds, so the edits to "
                f"{listed(edited, _MOST_NAMES)} are not part of it."
            )
        return found

    def _is_edited(self, key: str) -> bool:
        node, written = self.analysis.snapshots[key].node, self.analysis.project.context.models.get(key)
        data_hash = self.analysis.snapshots[key].fingerprint.data_hash
        return written is not None and written.stamp == node.stamp and written.data_hash != data_hash


def propose_restatement(project: Project, inputs: PlanInputs, earlier: Restatements) -> ProposedRestatement:
    """Nothing is written."""
    request, made_at, started = inputs.request, now_timestamp(), time.perf_counter()
    for name, flag in _OTHER_WORK.items():
        if getattr(request, name):
            raise PlannerError(
                f"{flag} cannot go with --restate-model, which only computes stored intervals again, with "
                "the code that is deployed. Apply the two one after the other."
            )
    project.check(request)
    environment = Deployed(project, request.environment)
    _refuse_half_a_promotion(environment)
    named = {key for selector in request.restate_models for key in _selected(environment, selector)}
    dates = _dates(request) if named else NEVER
    production = environment if environment.name == "prod" else Deployed(project, "prod", required=False)
    plan, analysis = _unchanged(environment, inputs)
    return ProposedRestatement(
        inputs=inputs,
        mode=Mode.RESTATE,
        plan=plan,
        schedule=Schedule(analysis, production, plan.is_dev, is_narrowed=False),
        versions=TableChoice(analysis, production, ()),
        restamped=frozenset(),
        outdated={},
        made_at=made_at,
        analysis_seconds=time.perf_counter() - started,
        named=named,
        dates=dates,
        earlier=earlier,
    )


def lost_copies(proposal: ProposedRestatement) -> list[str]:
    """The models whose replaced rows a rollback would need, and no longer finds."""
    snapshots, evaluator = proposal.analysis.snapshots, proposal.analysis.project.context.snapshot_evaluator
    return [
        snapshots[key].node.name
        for key, copies in proposal.restores.items()
        for adapter in [evaluator.get_adapter(snapshots[key].model_gateway)]
        if not all(each.kept_in and adapter.table_exists(each.kept_in) for each in copies)
    ]


def _unchanged(environment: Deployed, inputs: PlanInputs) -> tuple[Plan, PlanAnalysis]:
    """SQLMesh's plan from the environment to itself, with nothing to backfill."""
    project, record = environment.project, environment.record
    assert record is not None
    diff = ContextDiff.create_no_diff(environment.name, project.context.state_sync)
    for snapshot in diff.snapshots.values():
        # The same model from the project's files has been parsed, and has its query cached.
        written, hashes = project.context.models.get(snapshot.name), snapshot.fingerprint
        if written and (written.data_hash, written.metadata_hash) == (hashes.data_hash, hashes.metadata_hash):
            snapshot.node = written
    builder = SteeredBuilder(
        diff,
        execution_time=inputs.request.execution_time,
        is_dev=environment.name != "prod",
        environment_ttl=project.context.config.environment_ttl,
        environment_suffix_target=record.suffix_target,
        environment_catalog_mapping=project.context.environment_catalog_mapping,
    )
    builder.backfill_only(set())
    unseen, made = UnseenInputs(project, environment.name, None, compared_with=environment.name), []

    def analyse(_: ContextDiff, snapshots: Sequence[Snapshot]) -> Collection[SnapshotId]:
        unseen.restore({snapshot.name: snapshot for snapshot in snapshots})
        made.append(PlanAnalysis(project, inputs.records, inputs.options, diff, snapshots, unseen))
        return ()

    return builder.build_with(analyse, (), None), made[0]


def _refuse_half_a_promotion(environment: Deployed) -> None:
    record = environment.record
    assert record is not None
    before = {info.snapshot_id for info in record.previous_finalized_snapshots or ()}
    if not environment.is_finished and before != {info.snapshot_id for info in record.snapshots}:
        raise PlannerError(
            f"The last apply to {environment.name} did not finish. "
            f"Run `planner apply {environment.name}` again, and then restate."
        )


def _selected(environment: Deployed, selector: str) -> set[str]:
    project = environment.project
    keys = project.context.selected([selector]) or set()
    if found := keys & environment.infos.keys():
        return found
    problem, name = f"--restate-model {selector} matches no model of {environment.name}.", selector.strip("+")
    if keys:
        raise PlannerError(f"{problem} Apply the new model first.")
    if (key := project.key(name)) in environment.sources:
        readers = [s.node.name for s in environment.snapshots.values() if key in (s.node.depends_on or ())]
        raise PlannerError(
            f"{problem} That source is not declared in external_models.yaml, so name the models that read "
            f"it: {listed(sorted(readers), _MOST_NAMES)}."
        )
    is_name = re.fullmatch(r"[\w.]+", name)
    raise PlannerError(problem + (did_you_mean(name, environment.names.values()) if is_name else ""))


def _dates(request: Request) -> Times:
    """As in SQLMesh, an end that is a date includes that day."""
    now = moment_of(request.execution_time)
    start = moment_of(request.start, "--start", now) if request.start else MIN_TIME
    end = moment_of(request.end, "--end", now) + DAY * is_date(request.end) if request.end else MAX_TIME
    if start >= end:
        raise PlannerError(f"--end {request.end} is not after --start {request.start}. Pass a later --end.")
    return Times.between(start, end)


def _not_run_since(snapshot: Snapshot, replaced: Replaced) -> Times:
    """The part of a copy that no later run has written over. A run also repeats the model's look-back."""
    end = replaced.held_until
    if stored(snapshot).end <= end:
        return replaced.times
    if not snapshot.is_incremental:
        return NEVER
    for _ in range(snapshot.model.lookback):
        end = unit_of(snapshot.node).floor(end - 1)
    return replaced.times & Times.between(MIN_TIME, end)
