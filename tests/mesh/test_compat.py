"""Every private name of SQLMesh, dbt and sqlglot that `mesh` uses, and every patch that it makes.

After an upgrade, a failure here names the part that moved. All of them must stay in `mesh/compat`.
"""

import ast
import inspect
import os
import pkgutil
import re
import shutil
import sys
import tomllib
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

import pytest

from planner.domain.errors import PlannerError
from planner.mesh.apply.postgres.kept_views import ViewKeeper
from planner.mesh.compat import private, supported, threads
from planner.mesh.compat.patches import on_environment_read
from planner.mesh.compat.patching import patched
from tests.warehouse import full

ROOT = Path(__file__).parents[2]
MESH = sorted((ROOT / "planner/mesh").rglob("*.py"))
COMPAT = [path for path in MESH if path.parent.name == "compat"]

CONTEXT, BUILDER = "sqlmesh.core.context:Context", "sqlmesh.core.plan:PlanBuilder"
EVALUATOR, RENDERER = "sqlmesh.core.plan:BuiltInPlanEvaluator", "sqlmesh.core.renderer:QueryRenderer"
STRATEGY = "sqlmesh.core.snapshot.evaluator:MaterializableStrategy"
ADAPTER, DUCKDB = (f"sqlmesh.core.engine_adapter:{name}EngineAdapter" for name in ("", "DuckDB"))
STATE = "sqlmesh.core.state_sync:EngineAdapterStateSync"
SNAPSHOTS = "sqlmesh.core.state_sync.db.snapshot:SnapshotState"
CONNECTION = "sqlmesh.core.config.connection:ConnectionConfig"
DBT_LOADER, DBT_ADAPTER = "sqlmesh.dbt.loader:DbtLoader", "sqlmesh.dbt.adapter:RuntimeAdapter"

# What is called or overridden, with the parameters that the planner passes.
CALLED = [
    (CONTEXT, "_context_diff", "environment snapshots always_recreate_environment"),
    (CONTEXT, "_new_selector", ""),
    (CONTEXT, "_new_state_sync", ""),
    (CONTEXT, "_nodes_to_snapshots", "nodes"),
    (CONTEXT, "_select_models_for_run", "select_models no_auto_upstream snapshots"),
    (CONTEXT, "_snapshots", "models_override"),
    (BUILDER, "_build_restatements", "dag earliest_interval_start"),
    (BUILDER, "_categorize_snapshots", "dag indirectly_modified"),
    (BUILDER, "_is_forward_only_change", "s_id"),
    (
        ADAPTER,
        "_insert_overwrite_by_time_partition",
        "table_name source_queries target_columns_to_types where",
    ),
    (EVALUATOR, "_evaluate_stages", "plan_stages plan"),
    (STRATEGY, "_apply_grants", "model table_name target_layer is_snapshot_deployable"),
    (STRATEGY, "_replace_query_for_model", "model name query_or_df render_kwargs"),
    (SNAPSHOTS, "_update_snapshots", "snapshots"),
    (DBT_ADAPTER, "_normalize", "input_table"),
    (DBT_ADAPTER, "_relation_to_table", "relation"),
    (DBT_LOADER, "_load_projects", ""),
    (DBT_LOADER, "_Cache", "project"),
    ("sqlmesh.core.model:SqlModel", "_render_statements", "statements"),
    (
        "sqlmesh.core.scheduler:Scheduler",
        "_audit_snapshot",
        "snapshot deployability_index snapshots start end",
    ),
    ("sqlmesh.core.snapshot.evaluator", "_evaluation_strategy", "snapshot adapter"),
    ("sqlmesh.utils.cache:FileCache", "_cache_entry_path", "name entry_id"),
]

# What is replaced for a time, with the parameters that the replacement takes. None is for a value.
PATCHED = [
    (CONTEXT, "_run", ""),
    (CONTEXT, "_run_plan_tests", ""),
    (CONTEXT, "lint_models", ""),
    (BUILDER, "_check_destructive_additive_changes", "directly_modified"),
    (BUILDER, "_ensure_no_broken_references", ""),
    ("sqlmesh.core.test:ModelTest", "create_test", "test_name path"),
    (RENDERER, "_optimize_query", "query all_deps"),
    (RENDERER, "_resolve_tables", "expression snapshots expand"),
    (ADAPTER, "_insert_overwrite_by_condition", "table_name source_queries target_columns_to_types where"),
    (ADAPTER, "session", "properties"),
    ("sqlmesh.core.snapshot:SnapshotEvaluator", "recycle", ""),
    ("sqlmesh.core.snapshot:SnapshotEvaluator", "__init__", "ddl_concurrent_tasks"),
    (ADAPTER, "execute", "expressions"),
    (ADAPTER, "columns", "table_name"),
    (ADAPTER, "get_current_catalog", ""),
    ("sqlmesh.core.snapshot:SnapshotEvaluator", "evaluate", ""),
    ("sqlmesh.core.scheduler:Scheduler", "_audit_snapshot", ""),
    (DUCKDB, "_record_execution_stats", "sql"),
    (DUCKDB, "SUPPORTS_QUERY_EXECUTION_TRACKING", None),
    (STATE, "get_snapshots", ""),
    (STATE, "get_environment_statements", "environment"),
    (CONNECTION, "__init__", ""),
    (f"{DBT_LOADER}._Cache", "_cache_entry_id", "target_path"),
    ("sqlmesh.core.config.scheduler", "SCHEDULER_CONFIG_TO_TYPE", None),
    ("sqlmesh.core.context", "update_model_schemas", "dag models cache_dir"),
    ("sqlmesh.core.model:SqlModel", "validate_definition", ""),
    ("sqlmesh.core.loader:SqlMeshLoader._Cache", "get", "path"),
    ("sqlmesh.utils.date", "make_inclusive_end", "end dialect"),
    ("sqlmesh.utils.cache:FileCache", "get", "name entry_id"),
    ("sqlmesh.utils.cron:CroniterCache", "get_next", "estimate"),
    ("sqlmesh.utils.pydantic:PydanticModel", "__getattr__", ""),
    ("sqlmesh.core.model.common:ParsableSql", "__setstate__", "state"),
    ("sqlglot:Dialect", "parse_into", "expression_type sql"),
    ("pydantic:BaseModel", "model_config", None),  # Only while SQLMesh is imported.
    ("regex", "compile", "pattern flags"),  # Only as dateparser's list of time zones sees it.
    ("sqlmesh.core.constants", "MAX_FORK_WORKERS", None),
    ("sqlmesh.core.model.cache:OptimizedQueryCache", "_entry_name", "model"),
    ("sqlmesh.core.snapshot.definition", "start_date", "snapshot snapshots cache relative_to"),
    ("sqlmesh.core.snapshot.execution_tracker:QueryExecutionTracker", "record_execution", "sql"),
    ("sqlglot.generators.clickhouse:ClickHouseGenerator", "ALTER_SET_TYPE", None),
    ("sqlglot.optimizer.simplify:Simplifier", "_simplify_comparison", "expression left right or_"),
    ("sqlmesh.dbt.manifest:ManifestHelper", "_extra_dependencies", "target package track_all_model_attrs"),
    (DBT_ADAPTER, "get_columns_in_relation", "relation"),
    ("dbt.parser.manifest", "PARTIAL_PARSE_FILE_NAME", None),
    ("dbt.parser.read_files", "load_file_contents", ""),
    ("builtins", "open", "file mode encoding"),  # Only as SQLMesh's loader sees it.
    ("functools:cached_property", "__get__", "instance owner"),
    ("os:environ", "__class__", ""),
]

# The attributes that are read or set.
ATTRIBUTES = [
    (CONTEXT, "_environment_statements _loaded _loaders _models _requirements _standalone_audits"),
    (BUILDER, "_allow_destructive_models"),
    (BUILDER, "_backfill_models _context_diff _forward_only _is_dev _plan_id _start"),
    (EVALUATOR, "_circuit_breaker"),
    (RENDERER, "_model"),
    (ADAPTER, "_multithreaded _query_execution_tracker"),
    (SNAPSHOTS, "_snapshot_cache"),
    (CONNECTION, "_engine_adapter _extra_engine_config"),
    (f"{DBT_LOADER}._Cache", "_project"),
    ("sqlmesh.core.model:SqlModel", "_columns_to_types _path _query_renderer"),
    ("sqlmesh.core.snapshot.cache:SnapshotCache", "_optimized_query_cache"),
    ("sqlmesh.dbt.manifest:ManifestHelper", "_manifest _project_name"),
]

# Python documents these, though they begin with an underscore.
PYTHONS = {"_asdict", "_fields", "_getframe", "_make", "_replace"}


def resolved(name):
    if "dbt" in name and find_spec("dbt") is None:
        pytest.skip("dbt is not installed")
    return pkgutil.resolve_name(name)


def is_private(name):
    return bool(re.fullmatch(r"_[A-Za-z]\w*", name)) and name not in PYTHONS


def members(kind):
    """The private names that the SQLMesh classes among a class and its bases define or set."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("sqlmesh")]
    source = "\n".join(map(inspect.getsource, bases))
    return set(re.findall(r"(?m)(?:\bself\.|^    (?:def )?)(_[A-Za-z]\w*)", source))


def foreign_names(tree, namespace):
    """The private names that a module uses and does not own. `namespace` holds its classes."""
    nodes, found = list(ast.walk(tree)), set()
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.target.id for node in nodes if isinstance(getattr(node, "target", None), ast.Name)}
    own |= {a.attr for a in attributes if isinstance(a.ctx, ast.Store) and ast.unparse(a.value) == "self"}
    found |= {a.attr for a in attributes if a.attr not in own}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            found.add(str(getattr(node.args[1], "value", "")))
        elif isinstance(node, ast.ClassDef) and node.name in namespace:
            inner = [n for n in ast.walk(node) if isinstance(n, ast.Attribute | ast.FunctionDef)]
            used = {getattr(n, "attr", None) or n.name for n in inner}
            found |= used & members(namespace[node.name])
    return set(filter(is_private, found))


def foreign_names_in(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    return foreign_names(ast.parse(path.read_text()), vars(import_module(name)))


def patches(tree):
    """Each way to patch that a module uses: a helper, or an assignment to a member of what it imports."""
    nodes = list(ast.walk(tree))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    imported = {alias.asname or alias.name for node in imports for alias in node.names}
    found = {ast.unparse(node) for node in imports if re.search(r"\b(mock|patched)\b", ast.unparse(node))}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in ("setattr", "delattr"):
            found.add(node.id)
        elif isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            owner = ast.unparse(node.value).partition(".")[0]
            found |= {ast.unparse(node)} if owner in imported - {"sys"} else set()
    return found


@pytest.mark.parametrize(("owner", "name", "parameters"), CALLED + PATCHED)
def test_what_we_call_or_patch_still_takes_what_we_pass(owner, name, parameters):
    assert hasattr(resolved(owner), name)
    if parameters:
        taken = inspect.signature(getattr(resolved(owner), name)).parameters
        assert [each for each in taken if each in parameters.split()] == parameters.split()


@pytest.mark.parametrize(("owner", "name"), [(o, name) for o, names in ATTRIBUTES for name in names.split()])
def test_a_private_attribute_is_still_there(owner, name):
    assert name in members(resolved(owner))


@pytest.mark.parametrize("name", ViewKeeper.METHODS)
def test_the_postgres_adapter_has_each_method_that_we_wrap(name):
    assert callable(getattr(resolved("sqlmesh.core.engine_adapter:PostgresEngineAdapter"), name))


def test_the_evaluator_and_its_adapters_have_each_method_that_threads_wait_in(warehouse):
    with warehouse.stock() as context:
        evaluator = context.snapshot_evaluator
        assert all(callable(getattr(evaluator, name)) for name in threads.EVALUATOR_CALLS)
        assert all(callable(getattr(evaluator.adapter, name)) for name in threads.ADAPTER_CALLS)


def test_the_state_has_the_cache_that_we_replace(warehouse):
    with warehouse.stock() as context:
        cache = private.state_database(context.state_sync).snapshot_state._snapshot_cache
        assert hasattr(cache, "_optimized_query_cache")


def test_the_lists_name_each_private_name_that_is_used():
    listed = {name for _, name, _ in CALLED + PATCHED} | {n for _, names in ATTRIBUTES for n in names.split()}
    used = set().union(*map(foreign_names_in, COMPAT))
    assert used | {"_record_execution_stats"} == set(filter(is_private, listed))


def test_the_lists_name_each_patch():
    source = "".join(path.read_text() for path in COMPAT)
    listed = {name for _, name, _ in PATCHED} | {"ddl_concurrent_tasks"}
    assert set(re.findall(r'\bpatched\([^,]+, "(\w+)"', source)) == listed


def test_no_private_name_is_used_outside_compat():
    found = {path.name: foreign_names_in(path) for path in MESH if path not in COMPAT}
    assert {file: names for file, names in found.items() if names} == {}


def test_nothing_is_patched_outside_compat_or_in_another_way():
    helper = {"from planner.mesh.compat.patching import patched"}
    found = {
        path.name: patches(ast.parse(path.read_text())) - (helper if path in COMPAT else set())
        for path in MESH
    }
    assert {file: ways for file, ways in found.items() if ways} == {"patching.py": {"setattr", "delattr"}}


def test_no_module_imports_mock():
    files = (ROOT / "planner").rglob("*.py")
    assert [path for path in files if re.search(r"(?m)^\s*(from|import) .*\bmock\b", path.read_text())] == []


@pytest.mark.parametrize(
    "source",
    [
        "context._models",
        "from sqlmesh.core.snapshot.evaluator import _evaluation_strategy",
        "getattr(model, '_path')",
        "class Ours:\n def _snapshots(self): ...",
        "class Ours:\n def load(self): self._loaded = True",
        "from sqlmesh import Context\nContext.run = None",
        "from unittest import mock",
        "setattr(context, 'run', None)",
    ],
)
def test_the_search_finds_each_form_of_private_use_and_patch(source):
    tree = ast.parse(source)
    assert foreign_names(tree, {"Ours": resolved(CONTEXT)}) | patches(tree)


def test_a_patch_is_undone_after_an_error_and_leaves_inheritance_as_it_was():
    class Parent:
        make = staticmethod(sys.intern)

    class Child(Parent):
        pass

    with pytest.raises(KeyError), patched(Parent, "make", 1), patched(Child, "make", 2):
        assert (Parent.make, Child.make) == (1, 2)
        raise KeyError
    assert isinstance(vars(Parent)["make"], staticmethod)
    assert "make" not in vars(Child)


def test_a_process_that_has_opened_many_projects_still_sees_each_variable_that_is_read():
    plain, seen = type(os.environ), []
    for _ in range(600):
        with on_environment_read(lambda name, *_: seen.append(name)):
            os.getenv("WATCHED")
        for _ in range(100):
            os.getenv("UNWATCHED")
    assert (seen, type(os.environ)) == (["WATCHED"] * 600, plain)


@pytest.mark.parametrize("version", ["0.234.1", "0.237.0", "1.0.0rc1"])
def test_another_release_of_sqlmesh_is_refused_with_the_range_that_we_install(monkeypatch, version):
    monkeypatch.setattr(metadata, "version", lambda _: version)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (requirement,) = (line for line in project["dependencies"] if line.startswith("sqlmesh"))
    with pytest.raises(
        PlannerError, match=f"SQLMesh {version} is not supported.*pip install '{requirement}'"
    ):
        supported.check_version()


def test_the_oldest_release_that_is_tested_is_the_oldest_that_is_supported():
    assert "sqlmesh=={}.{}.".format(*supported.OLDEST) in (ROOT / "scripts/oldest-sqlmesh.txt").read_text()


def test_a_state_of_another_release_is_neither_used_nor_migrated(warehouse):
    other = "0.236.1" if supported.is_before(0, 236) else "0.235.3"
    warehouse.sql(f"UPDATE sqlmesh._versions SET sqlmesh_version = '{other}'")
    before = warehouse.tables("sqlmesh")
    warehouse.write(one=full("SELECT 1 AS one"))
    with pytest.raises(PlannerError, match=f"never migrates a state.*pip install 'sqlmesh=={other}'"):
        warehouse.apply()
    assert warehouse.tables("sqlmesh") == before


def test_a_state_of_an_unsupported_release_gets_no_advice_to_install_that():
    with pytest.raises(PlannerError, match=r"The planner needs sqlmesh>=.*\n.*sqlmesh migrate"):
        supported.check_state("0.230.1")


def test_a_macro_that_imports_a_patched_function_has_the_fingerprint_that_sqlmesh_gives_it(warehouse):
    modules = [
        (owner, name)
        for owner, name, parameters in PATCHED
        if owner.startswith(("sqlmesh", "sqlglot")) and ":" not in owner and parameters
    ]
    lines = ["from sqlmesh import macro", *(f"from {owner} import {name}" for owner, name in modules)]
    lines += [
        "@macro()",
        "def one(evaluator):",
        f"    return len([{', '.join(name for _, name in modules)}])",
    ]
    warehouse.write({"macros/one.py": "\n".join(lines)}, counted=full("SELECT @one() AS n"))
    warehouse.apply()
    shutil.rmtree(warehouse.root / ".cache")
    warehouse.assert_right()
    assert warehouse.sql("SELECT n FROM w.counted") == [(len(modules),)] != [(0,)]
