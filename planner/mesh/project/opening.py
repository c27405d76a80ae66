"""Opens a SQLMesh project."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Final

from sqlglot.errors import SqlglotError
from sqlmesh.core import analytics, constants
from sqlmesh.core.console import get_console, set_console
from sqlmesh.core.dialect import normalize_model_name
from sqlmesh.core.snapshot import Snapshot

from planner.domain.collector import few_collections, make_room_for
from planner.domain.errors import PlannerError
from planner.domain.model import Model
from planner.domain.phrases import did_you_mean
from planner.domain.records import Database
from planner.domain.request import Location, Request
from planner.domain.times import NEVER, Times
from planner.mesh.compat import private
from planner.mesh.compat.file_loading import byte_order_marks_skipped, dbt_read_as_saved
from planner.mesh.compat.model_loading import columns_from
from planner.mesh.compat.patches import in_one_process, no_pandas_for_dates, sqlmesh_patched
from planner.mesh.compat.private import Node
from planner.mesh.compat.shortcuts import shortcuts
from planner.mesh.convert.dbt_env import env_vars_of
from planner.mesh.convert.dbt_jinja import needs_an_engine
from planner.mesh.convert.models import Models, convert
from planner.mesh.convert.properties import digest
from planner.mesh.convert.relation_columns import RelationColumns
from planner.mesh.convert.rendering import ColumnsOf, logic_of
from planner.mesh.project.clock import moment_of
from planner.mesh.project.configs import configs_at, is_dbt_project, is_project
from planner.mesh.project.console import Listener, Progress
from planner.mesh.project.context import PlannerContext
from planner.mesh.project.errors import explained
from planner.mesh.project.model_cache import ColumnCache, cached_logic
from planner.mesh.project.secret_sources import note_project, watching_the_state
from planner.mesh.project.state_database import AdapterDatabase

_MANY_MODELS: Final = 150


@dataclass(frozen=True)
class Project:
    """An open SQLMesh project: its context, the listener to SQLMesh's console, and its folder."""

    context: PlannerContext
    listener: Listener
    root: Path

    @property
    def state(self) -> Database:
        return AdapterDatabase(private.state_database(self.context.state_sync).engine_adapter)

    @property
    def records_schema(self) -> str:
        return f"{self.context.config.get_state_schema(self.context.gateway) or 'sqlmesh'}_planner"

    def to_model(
        self,
        node: Node,
        *,
        from_files: bool = False,
        stored: Times | None = None,
        gaps: Times = NEVER,
        columns_of: ColumnsOf | None = None,
    ) -> Model:
        """The planner's model for one of SQLMesh's. Every model of a project is converted here."""
        engine, cache = self.context.engine_of(getattr(node, "gateway", None)), self.context.results
        model = convert(node, engine, self.root if from_files else None, stored, gaps)
        if needs_an_engine(node):
            return replace(model, load_logic=partial(logic_of, node, engine, columns_of))
        return replace(model, load_logic=partial(cached_logic, cache, node, engine)) if cache else model

    def stored_models(self, snapshots: Mapping[str, Snapshot]) -> Models:
        return self._version(snapshots, lambda key: snapshots[key].node, from_files=False)

    def file_models(self, *, with_audits: bool = True) -> Models:
        """The models and standalone audits as the project's files have them."""
        nodes: Mapping[str, Node] = self.context.nodes if with_audits else self.context.models
        return self._version(nodes, nodes.__getitem__, from_files=True)

    def _version(
        self, keys: Mapping[str, object], node: Callable[[str], Node], *, from_files: bool
    ) -> Models:
        def converted(key: str) -> Model:
            columns_of = tables.built if self.context.is_offline else tables.lasting
            return self.to_model(node(key), from_files=from_files, columns_of=columns_of)

        models = Models(keys, converted)
        tables = RelationColumns(models)
        return models

    def key(self, name: str) -> str:
        """The key that a model of this name has or would have. What is no name at all stays as it is."""
        try:
            return normalize_model_name(name, self.context.default_catalog, self.context.default_dialect)
        except (SqlglotError, ValueError):
            return name

    def keys(self, names: Iterable[str]) -> frozenset[str]:
        """The keys of models that a user named."""
        found = set()
        for name in names:
            if (key := self.key(name)) not in self.context.models:
                hint = did_you_mean(name, (model.name for model in self.context.models.values()))
                raise PlannerError(f"The project has no model {name}.{hint}")
            found.add(key)
        return frozenset(found)

    def check(self, request: Request) -> None:
        """SQLMesh's own messages about these name neither the flag nor the value."""
        times = {"--start": request.start, "--end": request.end, "--execution-time": request.execution_time}
        times["--effective-from"] = request.effective_from
        for flag, value in times.items():
            moment_of(value or None, flag)
        selectors = (
            *request.select_models,
            *request.backfill_models,
            *request.allow_destructive_models,
            *request.allow_additive_models,
        )
        names = (name for selector in selectors if re.fullmatch(r"\w+(\.\w+)+", name := selector.strip("+")))
        self.keys(name for name in names if not self._was_deployed(name, request.environment))

    def _was_deployed(self, name: str, environment: str) -> bool:
        """A deleted model can be selected, to plan its removal."""
        if (key := self.key(name)) in self.context.models:
            return False
        found = (self.context.state_sync.get_environment(env) for env in (environment.lower(), "prod"))
        return any(info.name == key for env in found if env for info in env.snapshots)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """What goes wrong inside leaves as a `PlannerError`, and leaves no trace in later messages."""
        try:
            with explained(self.listener):
                yield
        finally:
            self.listener.details.clear()
            self.listener.objections.clear()
            self.take_warnings()

    def take_warnings(self) -> list[str]:
        """What SQLMesh has warned of since the last call."""
        taken, self.listener.warnings = self.listener.warnings, []
        return taken


def check_folders(location: Location) -> None:
    for path in location.paths:
        if not path.is_dir():
            raise PlannerError(f"{path} is not a folder. Pass a SQLMesh project's folder with -p.")
        if not is_project(path):
            raise PlannerError(
                f"{path.resolve()} holds no SQLMesh project: it has no config.yaml, config.py or "
                "dbt_project.yml. Run the planner in a project's folder, or name one with -p."
            )


@contextmanager
def listening(location: Location, progress: Progress) -> Iterator[Listener]:
    """Inside, SQLMesh reports to the listener, and whatever goes wrong leaves as a `PlannerError`."""
    check_folders(location)
    analytics.disable_analytics()
    listener, console = Listener(progress), get_console()
    set_console(listener)
    try:
        with explained(listener), few_collections(), no_pandas_for_dates(), shortcuts():
            yield listener
    finally:
        set_console(console)


@contextmanager
def open_project(location: Location, progress: Progress, *, load: bool = True) -> Iterator[Project]:
    """Whatever goes wrong inside leaves as a `PlannerError`. Without `load`, only the config is read."""
    with listening(location, progress) as listener:
        root = location.paths[0].resolve()
        context = PlannerContext(config=configs_at(location), gateway=location.gateway, load=False)
        try:
            if load:
                load_files(context, progress)
            with sqlmesh_patched(), watching_the_state(context.configs.values()):
                yield Project(context, listener, root)
        finally:
            with suppress(Exception):
                context.close()


def load_files(context: PlannerContext, progress: Progress, parsed: int = 0) -> None:
    """`parsed` counts the files that need no parsing, besides those in SQLMesh's cache."""
    projects = {config.project for config in context.configs.values()}
    columns = ColumnCache(context.results, projects) if context.results else None
    files = sum(1 for path in context.configs for _ in (path / constants.MODELS).rglob("*.sql"))
    make_room_for(files)
    is_linted = any(config.linter.enabled for config in context.configs.values())
    with ExitStack() as patches:
        if columns:
            patches.enter_context(columns_from(columns, with_queries=is_linted))
        patches.enter_context(byte_order_marks_skipped(progress))
        if any(map(is_dbt_project, context.configs)):
            cache_dir = context.cache_dir if context.is_offline else None
            patches.enter_context(dbt_read_as_saved(cache_dir, digest, env_vars_of))
        if _is_worth_forking(context, files - parsed):
            # On macOS, a forked process can crash as it imports pandas.
            import_module("pandas")
        else:
            patches.enter_context(in_one_process())
        context.load()
    note_project(
        [*context.models.values(), *context.standalone_audits.values()], context.environment_statements
    )
    if columns:
        columns.store()


def _is_worth_forking(context: PlannerContext, files: int) -> bool:
    """Only for parsing many models that are not in SQLMesh's cache."""
    cached = sum(1 for _ in (context.cache_dir / "model_definition").glob("*"))
    return files - cached > _MANY_MODELS
