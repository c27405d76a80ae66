"""The private parts of SQLMesh that the planner calls or overrides. A failure here names the one that moved."""

import inspect
import re
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from sqlmesh.core.context import Context
from sqlmesh.core.model import SqlModel
from sqlmesh.core.plan import BuiltInPlanEvaluator, PlanBuilder
from sqlmesh.core.renderer import QueryRenderer
from sqlmesh.core.scheduler import Scheduler
from sqlmesh.core.snapshot.evaluator import MaterializableStrategy
from sqlmesh.core.state_sync.db.snapshot import SnapshotState

from planner.domain.errors import PlannerError
from planner.mesh.compat import private
from planner.mesh.compat import supported as compatibility
from planner.mesh.project.context import Builder, PlannerContext


@pytest.mark.parametrize(
    ("owner", "method", "parameters"),
    [
        (Context, "_context_diff", ["environment", "snapshots", "always_recreate_environment"]),
        (Context, "_new_state_sync", []),
        (Context, "_nodes_to_snapshots", ["nodes"]),
        (Context, "_select_models_for_run", ["select_models", "no_auto_upstream", "snapshots"]),
        (Context, "_snapshots", ["models_override"]),
        (
            MaterializableStrategy,
            "_replace_query_for_model",
            ["model", "name", "query_or_df", "render_kwargs"],
        ),
        (PlanBuilder, "_categorize_snapshots", ["dag", "indirectly_modified"]),
        (PlanBuilder, "_check_destructive_additive_changes", ["directly_modified"]),
        (BuiltInPlanEvaluator, "_evaluate_stages", ["plan_stages", "plan"]),
        (
            MaterializableStrategy,
            "_apply_grants",
            ["model", "table_name", "target_layer", "is_snapshot_deployable"],
        ),
        (PlanBuilder, "_is_forward_only_change", ["s_id"]),
        (QueryRenderer, "_optimize_query", ["query", "all_deps"]),
        (Scheduler, "_audit_snapshot", ["snapshot", "deployability_index", "snapshots", "start", "end"]),
        (SnapshotState, "_update_snapshots", ["snapshots"]),
        (SqlModel, "_render_statements", ["statements"]),
    ],
)
def test_a_private_method_still_takes_what_we_pass(owner, method, parameters):
    found = [name for name in inspect.signature(getattr(owner, method)).parameters if name in parameters]
    assert found == parameters


@pytest.mark.parametrize(
    ("ours", "theirs", "prefix"),
    [
        (Builder, PlanBuilder, "_"),
        (PlannerContext, Context, "_"),
    ],
)
def test_each_override_overrides_something(ours, theirs, prefix):
    overrides = [
        name for name, value in vars(ours).items() if inspect.isfunction(value) and name.startswith(prefix)
    ]
    assert overrides
    assert [name for name in overrides if not hasattr(theirs, name)] == []


@pytest.mark.parametrize(
    ("owner", "attribute"),
    [
        *(
            (PlanBuilder, name)
            for name in ("_backfill_models", "_forward_only", "_is_dev", "_plan_id", "_start")
        ),
        (BuiltInPlanEvaluator, "_circuit_breaker"),
    ],
)
def test_a_constructor_still_sets_the_attribute_that_our_subclass_changes(owner, attribute):
    assert re.search(rf"self\.{attribute}\b[^\n]* = ", inspect.getsource(owner.__init__))


def test_the_private_attributes_that_we_use_are_there(warehouse):
    with warehouse.stock() as context:
        cache = private.state_database(context.state_sync).snapshot_state._snapshot_cache
        owners = [
            (context, ["_environment_statements", "_models", "_requirements", "_standalone_audits"]),
            (context.connection_config, ["_engine_adapter"]),
            (context.get_model("src.sales"), ["_path"]),
            (cache, ["_optimized_query_cache"]),
        ]
    assert [name for owner, names in owners for name in names if not hasattr(owner, name)] == []


@pytest.mark.parametrize("version", ["0.236.3", "0.237.0", "1.0.0rc1"])
def test_another_release_of_sqlmesh_is_refused_with_the_range_that_we_install(monkeypatch, version):
    monkeypatch.setattr(metadata, "version", lambda _: version)
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (requirement,) = (line for line in project["dependencies"] if line.startswith("sqlmesh"))
    with pytest.raises(
        PlannerError, match=f"SQLMesh {version} is not supported.*pip install '{requirement}'"
    ):
        compatibility.check_version()
