"""Builds a plan: SQLMesh's own, with the planner's choice of tables and intervals."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Final

from sqlmesh.core.config import CategorizerConfig
from sqlmesh.core.context_diff import ContextDiff
from sqlmesh.core.environment import Environment
from sqlmesh.core.plan import Plan
from sqlmesh.core.plan.definition import earliest_interval_start
from sqlmesh.core.snapshot import DeployabilityIndex, Snapshot, SnapshotId, missing_intervals
from sqlmesh.utils.date import now_timestamp, to_timestamp
from sqlmesh.utils.errors import NoChangesPlanError

from planner.backfill import Options, Task
from planner.domain.errors import PlannerError
from planner.domain.records import Records
from planner.domain.releases import Past
from planner.domain.request import Request
from planner.domain.times import DOOM, NEVER, Times
from planner.domain.verdicts import Finding
from planner.mesh.analysis import Analysis
from planner.mesh.audits import must_audit_stored
from planner.mesh.context import Builder
from planner.mesh.first_interval import check_parents_run, whole_first_intervals, with_first_intervals
from planner.mesh.models import unit_of
from planner.mesh.outdated import Outdated
from planner.mesh.production import Production, stored, table_id
from planner.mesh.project import Project
from planner.mesh.schedule import Schedule
from planner.mesh.staging import Staging
from planner.mesh.unseen import Unseen
from planner.mesh.unviewed import Tables, preview_all
from planner.mesh.versions import Versions
from planner.reach import refusals

if TYPE_CHECKING:
    from planner.mesh.damage import Damage

_MOST_RESTAMPS: Final = 3


@dataclass(frozen=True)
class Proposal:
    plan: Plan
    schedule: Schedule
    versions: Versions
    restamped: frozenset[SnapshotId]
    outdated: Mapping[str, Times]
    made_at: int
    analysis_seconds: float
    damage: Damage | None = None
    """What a bad release left behind, for a plan that is to repair it."""

    @cached_property
    def repaired(self) -> Mapping[str, Times]:
        return self.damage.times if self.damage else {}

    @property
    def analysis(self) -> Analysis:
        return self.schedule.analysis

    @cached_property
    def staging(self) -> Staging | None:
        """For a plan to a production that has no view layer."""
        is_needed = self.analysis.tables and not self.plan.is_dev
        return Staging(self.analysis, partial(_missing, self.plan)) if is_needed else None

    @property
    def compared_with(self) -> str | None:
        diff = self.plan.context_diff
        if not diff.is_new_environment:
            return diff.environment
        return diff.create_from if diff.create_from_env_exists else None

    @property
    def has_changes(self) -> bool:
        has_work = any(task.missing for task in self.tasks.values())
        return self.plan.has_changes or self.plan.has_unmodified_unpromoted or has_work

    @property
    def warnings(self) -> list[str]:
        diff, found = self.plan.context_diff, []
        if self.restamped:
            names = ", ".join(sorted(self.analysis.snapshots[s_id.name].node.name for s_id in self.restamped))
            found.append(
                f"An earlier plan left {names} on an old table that is not proven to fit. That is undone."
            )
        found += self.analysis.unseen.warnings
        if diff.has_requirement_changes and self.compared_with:
            found.append("The versions of Python packages changed. No model is rebuilt for that.")
        if self.staging:
            found += self.staging.warnings
        elif self.analysis.unviewed.models:
            found.append(
                "Production has no view layer (virtual_environment_mode: dev_only), so this is a preview: "
                "the actions are those of an apply to prod, which will use none of its tables."
            )
        return found

    @cached_property
    def refusals(self) -> tuple[Finding, ...]:
        auditors = dict.fromkeys(
            s.name for s in self.analysis.order if s.is_model and s.model.audit_definitions
        )
        return refusals(self.analysis.backfill.impacts, auditors)

    @cached_property
    def tasks(self) -> Mapping[str, Task]:
        """For each model that changed or has something to run."""
        index = self.schedule.writable(self.plan.deployability_index)
        missing = self.staging.missing if self.staging else _missing(self.plan)
        if self.repaired:
            missing = missing | {k: missing.get(k, NEVER) | times for k, times in self.repaired.items()}
        tasks = self.schedule.tasks(missing, index)
        changed = self.analysis.backfill.recipes
        return {
            s.name: self._described(s, tasks.get(s.name, Task()), missing.get(s.name, NEVER), index)
            for s in self.analysis.order
            if s.name in tasks or s.name in changed
        }

    def _described(self, snapshot: Snapshot, task: Task, missing: Times, index: DeployabilityIndex) -> Task:
        key, plan, old = snapshot.name, self.plan, self.analysis.predecessor(snapshot.name)
        first = max(
            self.analysis.first_moment(snapshot),
            to_timestamp(plan.provided_start) if plan.provided_start else 0,
        )
        holds = stored(snapshot)
        total = missing | (holds & Times.between(unit_of(snapshot.node).floor(first), DOOM))
        if not plan.is_selected_for_backfill(key) and key not in self.repaired:
            total = NEVER

        is_restamped = any(s_id.name == key for s_id in self.restamped)
        is_restamped |= old is not None and self.analysis.unseen.is_overlooked(old)
        stock_version = self.versions.stock.get(key, snapshot.version)
        stock_keeps = old is not None and old.name == key and (is_restamped or stock_version == old.version)
        if stock_version == snapshot.version and not is_restamped:
            stock = missing - self.outdated.get(key, NEVER) - self.repaired.get(key, NEVER)
        else:
            stock = total - stored(old) if old and stock_keeps else total

        is_replaced = old is not None and table_id(old) != table_id(snapshot)
        lost = NEVER
        if old and is_replaced and snapshot.is_incremental and not self.schedule.is_narrowed and total:
            lost = stored(old) & Times.between(0, (total | holds | task.work.carry).start)
        is_audited = (
            key in self.analysis.backfill.recipes
            and index.is_representative(snapshot)
            and must_audit_stored(self.analysis, snapshot)
        )
        audits = (
            snapshot.model.audits_with_args if snapshot.is_model and (is_audited or task.work.carry) else ()
        )
        task = replace(
            task,
            outdated=self.outdated.get(key, NEVER),
            lost=lost,
            total=total,
            stock=stock,
            stock_keeps_table=stock_keeps,
            audits=tuple(dict.fromkeys(audit.name for audit, _ in audits)),
            is_built=bool(holds) and (is_replaced or snapshot.snapshot_id in plan.context_diff.added),
            runs_after_promotion=not plan.is_dev and not self._before_promotion.is_representative(snapshot),
        )
        return self.staging.described(snapshot, task) if self.staging else task

    @cached_property
    def _before_promotion(self) -> DeployabilityIndex:
        models = (s for s in self.analysis.order if s.is_model and s.is_paused)
        if any(s.is_forward_only or s.model.forward_only or s.model.auto_restatement_cron for s in models):
            return DeployabilityIndex.create(self.plan.snapshots)
        return DeployabilityIndex.all_deployable()


@whole_first_intervals()
def propose(
    project: Project, request: Request, options: Options, records: Records, past: Past | None = None
) -> Proposal | None:
    """None if a new dev environment would be the same as production. Nothing is written.

    With `past`, the plan also repairs what was written after the good release.
    """
    project.check(request)
    context, made_at = project.context, now_timestamp()
    production = Production(context.state_sync.get_environment("prod"))
    name = Environment.sanitize_name(request.environment)
    target = None if name == "prod" else context.state_sync.get_environment(name)
    # What a dev environment already holds would hide the change that a choice is about.
    has_choices = bool(request.rebuild_models or request.forward_only_models)
    context.compares_with_production = bool(target and production.environment) and (
        has_choices
        or request.from_production
        or not context.config.virtual_environment_mode.is_full
        or production.takes_on_trust(target.snapshots if target else (), records.vouched())
    )
    context.distrusted = ()
    unseen = Unseen(project, name, context.selected(request.select_models))
    options = replace(options, rebuild=project.keys(request.rebuild_models))

    restamped: set[SnapshotId] = set()
    for _ in range(_MOST_RESTAMPS):
        try:
            plan, analysis, versions, seconds = _build(
                project, request, options, records, production, past, unseen
            )
        except NoChangesPlanError:
            if target is None or request.include_unmodified:
                return None
            request = replace(request, include_unmodified=True, skip_tests=True, skip_linter=True)
            continue
        # Where a rollback returns to a table that does not fit, it repairs the table.
        if not versions.distrusted or context.restored is not None:
            schedule = Schedule(
                analysis, production, plan.is_dev, request.start is not None, past is not None
            )
            if analysis.tables and plan.is_dev:
                preview_all(plan, analysis.tables, target, request.start)
            stale = {} if analysis.tables else _forget_outdated(plan, analysis, production)
            check_parents_run(plan)
            damage = _damage(plan, analysis, production, past) if past else None
            return Proposal(plan, schedule, versions, frozenset(restamped), stale, made_at, seconds, damage)
        if {s_id.name for s_id in restamped} & {s_id.name for s_id in versions.distrusted}:
            break
        restamped |= versions.distrusted
        context.distrusted = restamped
        request = replace(request, skip_tests=True, skip_linter=True)
    names = ", ".join(sorted(analysis.snapshots[s_id.name].node.name for s_id in versions.distrusted))
    raise PlannerError(
        f"SQLMesh's state gives {names} a table that does not fit the code, from an earlier plan. "
        "Add a new `stamp` to the MODEL block, and plan again."
    )


def _build(
    project: Project,
    request: Request,
    options: Options,
    records: Records,
    production: Production,
    past: Past | None,
    unseen: Unseen,
) -> tuple[Plan, Analysis, Versions, float]:
    builder = project.context.plan_builder_with(
        unseen,
        request.environment,
        # A merge must be replayed up to the present, and a failed run can have left rows in what is due.
        run=past is not None or None,
        start=request.start,
        end=request.end,
        execution_time=request.execution_time,
        select_models=request.select_models or None,
        forward_only=request.forward_only or None,
        allow_destructive_models=request.allow_destructive_models or None,
        allow_additive_models=request.allow_additive_models or None,
        include_unmodified=request.include_unmodified or None,
        skip_tests=request.skip_tests or None,
        skip_linter=request.skip_linter or None,
        categorizer_config=CategorizerConfig.all_full(),
    )
    assert isinstance(builder, Builder)
    revised: list[tuple[Analysis, Versions, float]] = []

    def revise(diff: ContextDiff, order: Sequence[Snapshot]) -> None:
        started = time.perf_counter()
        analysis = Analysis(project, records, options, diff, order, unseen, tables)
        revised.append(
            (analysis, Versions(analysis, production, builder.in_place), time.perf_counter() - started)
        )

    builder.revise, builder.in_place = revise, project.keys(request.forward_only_models)
    tables = None
    if past and project.context.restored is not None:
        builder.is_replaced = lambda _: True
        builder.backfill_only(past.touched & past.good.keys())
    elif not project.context.config.virtual_environment_mode.is_full and not past:
        tables = Tables(project.context, options.rebuild, builder.in_place, request.forward_only)
        builder.is_replaced = tables.may_replace
    plan = with_first_intervals(builder.build(), has_start=request.start is not None)
    project.context.unseen_of[plan.plan_id] = unseen
    _check_choices(revised[0][0], builder.in_place)
    return plan, *revised[0]


def _damage(plan: Plan, analysis: Analysis, production: Production, past: Past) -> Damage:
    from planner.mesh.damage import Survey

    context = analysis.project.context
    has_views = context.config.virtual_environment_mode.is_full
    if not has_views and context.restored is None and plan.context_diff.has_snapshot_changes:
        raise PlannerError(
            "Production has no view layer, so a change and a repair cannot go in one plan. "
            "Apply the change, and then apply again with --repair and the bad release's id."
        )
    return Survey(analysis, production, past, _missing(plan)).damage()


def _check_choices(analysis: Analysis, in_place: Collection[str]) -> None:
    rebuild = analysis.options.rebuild
    for key in sorted({*rebuild, *in_place}):
        snapshot = analysis.snapshots[key]
        name = snapshot.node.name
        if key not in analysis.backfill.recipes:
            raise PlannerError(
                f"{name} is not part of this plan. To rebuild it anyway, give it a new `stamp`."
            )
        if key in rebuild and (key in in_place or analysis.changes_in_place(snapshot)):
            raise PlannerError(
                f"{name} is changed forward-only, within its old table, so it cannot be rebuilt."
            )
        if key in rebuild and not snapshot.is_materialized:
            raise PlannerError(
                f"{name} holds no data, so there is nothing to rebuild. Name its readers instead."
            )


def _forget_outdated(plan: Plan, analysis: Analysis, production: Production) -> dict[str, Times]:
    """Bring the snapshots' intervals to what they will be when the apply starts; in memory only."""
    landed = [s for s in plan.new_snapshots if not s.is_no_rebuild and analysis.log.knows(table_id(s))]
    analysis.project.context.state_sync.refresh_snapshot_intervals(landed)
    if not any(s.intervals and not production.has_table_of(s) for s in analysis.order):
        return {}
    stale = Outdated(analysis, production, _missing(plan)).intervals
    for key, times in stale.items():
        for interval in times:
            analysis.snapshots[key].remove_interval(interval)
    return stale


@whole_first_intervals()
def _missing(plan: Plan, afresh: Mapping[str, Snapshot] | None = None) -> dict[str, Times]:
    """As `Plan.missing_intervals`, which leaves out standalone audits. `afresh` stand in for their models."""
    selected = {s.name: s for s in plan.snapshots.values() if plan.is_selected_for_backfill(s.name)}
    missing = missing_intervals(
        list({**selected, **(afresh or {})}.values()),
        start=plan.provided_start or earliest_interval_start(plan.snapshots.values(), plan.execution_time),
        end=plan.provided_end,
        execution_time=plan.execution_time,
        restatements=plan.restatements,
        deployability_index=plan.deployability_index,
        start_override_per_model=plan.start_override_per_model,
        end_override_per_model=plan.end_override_per_model,
        end_bounded=plan.end_bounded,
        ignore_cron=plan.ignore_cron,
    )
    return {snapshot.name: Times.of(intervals) for snapshot, intervals in missing.items()}
