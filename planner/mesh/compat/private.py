"""The calls to private methods of SQLMesh. The overrides of private methods are in `context`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, Final, cast

from sqlglot import exp
from sqlmesh.core import dialect as d
from sqlmesh.core.audit import Audit, StandaloneAudit
from sqlmesh.core.config.connection import ConnectionConfig
from sqlmesh.core.context import Context
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.engine_adapter.shared import SourceQuery
from sqlmesh.core.model import Model, SqlModel
from sqlmesh.core.model.meta import GrantsTargetLayer
from sqlmesh.core.plan import BuiltInPlanEvaluator, EvaluatablePlan
from sqlmesh.core.plan.stages import PlanStage
from sqlmesh.core.scheduler import Scheduler
from sqlmesh.core.snapshot import Snapshot, SnapshotId
from sqlmesh.core.snapshot.evaluator import MaterializableStrategy, _evaluation_strategy
from sqlmesh.core.state_sync import CachingStateSync, EngineAdapterStateSync, StateSync
from sqlmesh.utils.jinja import SQLMESH_JINJA_PACKAGE

from planner.domain.errors import PlannerError

Node = Model | StandaloneAudit

RESTAMP: Final = "revert to "
"""How SQLMesh begins the stamp that it adds to get a new snapshot of unchanged code."""


def path_of(node: Node | Audit) -> Path | None:
    return node._path


def optimize(model: SqlModel, query: exp.Query) -> exp.Query:
    """`query` as SQLMesh rewrites it before running it."""
    if model.optimize_query is False:
        return query
    tables = d.find_tables(query, default_catalog=model.default_catalog, dialect=model.dialect)
    return model._query_renderer._optimize_query(query, tables)


def render_statement(model: Model, statement: exp.Expr, **arguments: Any) -> list[exp.Expr]:
    return model._render_statements([statement], **arguments)


def selected_for_run(context: Context, selector: str, snapshots: Collection[Snapshot]) -> set[str]:
    return context._select_models_for_run([selector], no_auto_upstream=True, snapshots=snapshots)


def adapter_settings(connection: ConnectionConfig) -> dict[str, Any]:
    return connection._extra_engine_config


def adapter_class(connection: ConnectionConfig) -> type[EngineAdapter]:
    return connection._engine_adapter


def is_for_threads(adapter: EngineAdapter) -> bool:
    """Whether it gives each thread a cursor of its own."""
    return adapter._multithreaded


def evaluate_stages(
    evaluator: BuiltInPlanEvaluator,
    stages: Iterable[PlanStage],
    plan: EvaluatablePlan,
    stop: Callable[[], bool],
) -> None:
    """Run some stages of a plan. The scheduler asks `stop` before each batch."""
    evaluator._circuit_breaker = stop
    evaluator._evaluate_stages(list(stages), plan)


def audit(scheduler: Scheduler, snapshot: Snapshot, **arguments: Any) -> None:
    """Run a model's audits, with SQLMesh's own warnings and notifications."""
    scheduler._audit_snapshot(snapshot, snapshots=scheduler.snapshots_by_name, **arguments)


def replace_table(adapter: EngineAdapter, snapshot: Snapshot, query: exp.Query, **arguments: Any) -> None:
    """Store `query` as SQLMesh stores a first batch: with statements, casts, properties and grants."""
    strategy = _evaluation_strategy(snapshot, adapter)
    assert isinstance(strategy, MaterializableStrategy)
    model = snapshot.model
    inside, outside = ({**arguments, "inside_transaction": flag} for flag in (True, False))
    strategy.run_pre_statements(snapshot, outside)
    with adapter.transaction(), adapter.session(model.render_session_properties(**arguments)):
        strategy.run_pre_statements(snapshot, inside)
        strategy._replace_query_for_model(
            model,
            snapshot.table_name(),
            query,
            arguments,
            physical_properties=model.render_physical_properties(**arguments),
            is_snapshot_deployable=True,
        )
        strategy.run_post_statements(snapshot, inside)
    strategy.run_post_statements(snapshot, outside)


def overwrite_where(
    adapter: EngineAdapter,
    snapshot: Snapshot,
    rows: exp.Query,
    types: dict[str, exp.DataType],
    where: exp.Expr,
) -> None:
    """As `insert_overwrite_by_time_partition`, which takes only one range."""
    queries = [SourceQuery(query_factory=lambda: rows)]
    condition = cast(exp.Condition, where)
    adapter._insert_overwrite_by_time_partition(
        snapshot.table_name(), queries, types, condition, snapshot=snapshot
    )


def grant(adapter: EngineAdapter, snapshot: Snapshot) -> None:
    strategy = _evaluation_strategy(snapshot, adapter)
    strategy._apply_grants(snapshot.model, snapshot.table_name(), GrantsTargetLayer.PHYSICAL, True)


def dbt_manifests(context: Context) -> dict[Path, Any]:
    """The manifest of each dbt project that the context has loaded, by the project's folder."""
    loaders = (loader for loader in context._loaders if hasattr(loader, "_load_projects"))
    return {loader.config_path: loader._load_projects()[0].context.manifest._manifest for loader in loaders}


def state_database(state: StateSync) -> EngineAdapterStateSync:
    inner = state.state_sync if isinstance(state, CachingStateSync) else state
    if not isinstance(inner, EngineAdapterStateSync):
        raise PlannerError("The planner needs SQLMesh's built-in scheduler, with its state in a database.")
    return inner


class _NoQueryCache:
    def put(self, model: Model) -> None:
        return None

    def with_optimized_query(self, model: Model, name: str | None = None) -> bool:
        return False


def render_snapshots_on_demand(state: StateSync) -> None:
    """SQLMesh prepares the query of each snapshot that it reads. A plan needs only the edited ones'."""
    state_database(state).snapshot_state._snapshot_cache._optimized_query_cache = _NoQueryCache()  # type: ignore[assignment]


def store_snapshot(state: StateSync, snapshot: Snapshot) -> None:
    """Store the snapshot over any with the same id, so that its time to live begins anew."""
    state_database(state).snapshot_state.push_snapshots([snapshot], overwrite=True)


def mark_restorable(state: StateSync, snapshots: Collection[SnapshotId]) -> None:
    """Let SQLMesh return to these snapshots, as the reverted code must after a rollback."""
    if snapshots:
        state_database(state).snapshot_state._update_snapshots(snapshots, unrestorable=False)


def mark_unrestorable(state: StateSync, snapshots: Collection[SnapshotId]) -> None:
    """From now on SQLMesh, too, restamps these models instead of returning to the snapshots."""
    state_database(state).snapshot_state._update_snapshots(snapshots, unrestorable=True)


def set_time_to_live(state: StateSync, snapshots: Collection[SnapshotId], milliseconds: int) -> None:
    """The janitor keeps these snapshots that long from now, whatever their own `ttl` says."""
    if snapshots:
        state_database(state).snapshot_state._update_snapshots(snapshots, ttl_ms=milliseconds)


def is_dbt(node: Node) -> bool:
    return node.jinja_macros.create_builtins_module != SQLMESH_JINJA_PACKAGE
