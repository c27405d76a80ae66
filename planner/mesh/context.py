"""SQLMesh's context and plan builder, with the places where the planner steps in."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlmesh.core.context import Context
from sqlmesh.core.context_diff import IGNORED_PACKAGES, ContextDiff
from sqlmesh.core.environment import EnvironmentStatements
from sqlmesh.core.model import Model
from sqlmesh.core.plan import Plan, PlanBuilder, PlanEvaluator
from sqlmesh.core.snapshot import Snapshot, SnapshotId
from sqlmesh.core.state_sync import StateSync
from sqlmesh.utils import UniqueKeyDict
from sqlmesh.utils.dag import DAG

from planner.mesh import internals
from planner.mesh.failures import secrets_in
from planner.mesh.first_interval import whole_first_intervals
from planner.mesh.properties import RESTAMP

if TYPE_CHECKING:
    from planner.consumers.dbt import Declarations
    from planner.mesh.unseen import Unseen

Revision = Callable[[ContextDiff, Sequence[Snapshot]], None]
"""Given every snapshot, parents first, after SQLMesh has had its say about each."""


class Builder(PlanBuilder):
    revise: Revision | None = None
    in_place: Collection[str] = ()
    """Models whose change is forward-only in this plan, though they do not say so themselves."""
    is_replaced: Callable[[Snapshot], bool] | None = None
    """Whether a change that SQLMesh takes for forward-only gets a new table all the same."""

    def backfill_only(self, keys: set[str]) -> None:
        """These, and what they read."""
        self._backfill_models = keys

    def _check_destructive_additive_changes(self, directly_modified: set[SnapshotId]) -> None:
        snapshots, is_replaced = self._context_diff.snapshots, self.is_replaced or (lambda _: False)
        super()._check_destructive_additive_changes(
            {s for s in directly_modified if not is_replaced(snapshots[s])}
        )

    def _is_forward_only_change(self, s_id: SnapshotId) -> bool:
        is_chosen = s_id.name in self.in_place and s_id.name in self._context_diff.modified_snapshots
        return is_chosen or super()._is_forward_only_change(s_id)

    def _categorize_snapshots(self, dag: DAG[SnapshotId], indirectly_modified: Any) -> None:
        super()._categorize_snapshots(dag, indirectly_modified)
        if self.revise:
            snapshots = self._context_diff.snapshots
            self.revise(self._context_diff, [snapshots[s_id] for s_id in dag if s_id in snapshots])


class PlannerContext(Context):
    PLAN_BUILDER_TYPE = Builder

    # Without their telemetry wrappers, which import IPython and read the stack even when it is switched off.
    plan_builder = inspect.unwrap(Context.plan_builder)
    test = inspect.unwrap(Context.test)
    lint_models = inspect.unwrap(Context.lint_models)

    distrusted: Collection[SnapshotId] = ()
    """Stored snapshots to plan around, as if they were marked unrestorable already."""
    unseen: Unseen | None = None
    """Restamps the models whose inputs changed in a way that SQLMesh does not see."""
    compares_with_production = False
    """Whether a dev environment is planned afresh from production, rather than from what it holds."""
    evaluator: PlanEvaluator | None = None
    check_lock: Callable[[], Any] = staticmethod(lambda: None)
    """Raises if the apply no longer has the state to itself."""
    is_offline = False

    restored: Mapping[str, Snapshot] | None = None
    """An earlier release's snapshots, where they stand in for the project's files."""

    def restore(
        self,
        snapshots: Mapping[str, Snapshot],
        requirements: Mapping[str, str],
        statements: Sequence[EnvironmentStatements],
    ) -> None:
        """In place of `load`."""
        for key, snapshot in snapshots.items():
            if snapshot.is_model:
                self._models[key] = snapshot.model
                self.dag.add(key, snapshot.model.depends_on)
            else:
                self._standalone_audits[key] = snapshot.audit
        self._requirements, self._environment_statements = dict(requirements), list(statements)
        self.config.infer_python_dependencies = False
        self.restored, self._loaded = snapshots, True

    def _new_state_sync(self) -> StateSync:
        state = super()._new_state_sync()
        internals.render_snapshots_on_demand(state)
        return state

    @cached_property
    def dbt_declarations(self) -> dict[Path, Declarations]:
        """The contracts and exposures of each dbt project that has any, by its folder."""
        if not internals.dbt_manifests(self):
            return {}

        from planner.mesh.dbt_manifest import declarations

        return declarations(self)

    @property
    def secrets(self) -> list[str]:
        return [*secrets_in([(config.gateways, config.variables) for config in self.configs.values()])]

    def engine_of(self, gateway: str | None) -> str:
        known = gateway if gateway and gateway.lower() in self.config.gateways else self.gateway
        return self.config.get_connection(known).DIALECT

    def _snapshots(self, models_override: UniqueKeyDict[str, Model] | None = None) -> dict[str, Snapshot]:
        if self.restored is not None:
            return self.unseen.restore(self.restored) if self.unseen else dict(self.restored)
        stock = partial(self.trusted_snapshots, models_override)
        if self.unseen is None:
            return stock()
        nodes = {**(models_override or self._models), **self._standalone_audits}
        by_key = {node.fqn: node for node in nodes.values()}
        return self.unseen.choose(by_key, self._environment_statements, self._nodes_to_snapshots, stock)

    @cached_property
    def unseen_of(self) -> dict[str, Unseen]:
        """By the id of each plan that was made."""
        return {}

    def plan_builder_with(self, unseen: Unseen, environment: str, **arguments: Any) -> PlanBuilder:
        self.unseen = unseen
        try:
            builder: PlanBuilder = self.plan_builder(environment, **arguments)
            return builder
        finally:
            self.unseen = None

    def selected(self, selectors: Collection[str]) -> set[str] | None:
        """The keys of the models that `--select-model` names. None if it was not given."""
        return self._new_selector().expand_model_selections(selectors) if selectors else None

    def trusted_snapshots(self, models_override: UniqueKeyDict[str, Model] | None) -> dict[str, Snapshot]:
        if not self.distrusted:
            return super()._snapshots(models_override)
        # The very stamps that SQLMesh will choose once the marks are stored, or it would plan them again.
        nodes: dict[str, Any] = {**(models_override or self._models), **self._standalone_audits}
        stored = self.state_reader.get_snapshots(self._nodes_to_snapshots(nodes).values())
        models: UniqueKeyDict[str, Model] = UniqueKeyDict("models", models_override or self._models)
        for s_id, snapshot in stored.items():
            if s_id.name in models and (snapshot.unrestorable or s_id in self.distrusted):
                models.update(
                    {s_id.name: models.pop(s_id.name).copy(update={"stamp": RESTAMP + s_id.identifier})}
                )
        return super()._snapshots(models)

    def _context_diff(
        self, environment: str, snapshots: dict[str, Snapshot] | None = None, *args: Any, **kwargs: Any
    ) -> ContextDiff:
        if self.compares_with_production:
            kwargs["always_recreate_environment"] = True
        # Listing the installed packages takes most of a second, and only imports need it.
        infer = self.config.infer_python_dependencies
        self.config.infer_python_dependencies = infer and (
            snapshots is None or _imports_packages(snapshots.values())
        )
        try:
            diff = super()._context_diff(environment, snapshots, *args, **kwargs)
        finally:
            self.config.infer_python_dependencies = infer
        # SQLMesh also compares the caches inside Jinja macros, so dbt's hooks would always count as edited.
        sides = (diff.environment_statements, diff.previous_environment_statements)
        new, old = (sorted(each.json() for each in side) for side in sides)
        if new == old:
            diff.previous_environment_statements = diff.environment_statements
        return diff

    @whole_first_intervals()
    def _apply(self, plan: Plan, circuit_breaker: Callable[[], bool] | None) -> None:
        assert self.evaluator is not None
        unseen = self.unseen_of[plan.plan_id]
        unseen.record()
        self.evaluator.evaluate(plan.to_evaluatable(), circuit_breaker=circuit_breaker)
        if not plan.is_dev:
            unseen.after_promotion()


def _imports_packages(snapshots: Iterable[Snapshot]) -> bool:
    imports = (
        code for s in snapshots if s.is_model for code in s.model.python_env.values() if code.is_import
    )
    modules = {code.payload.split()[1].partition(".")[0] for code in imports}
    return bool(modules - IGNORED_PACKAGES - sys.stdlib_module_names)
