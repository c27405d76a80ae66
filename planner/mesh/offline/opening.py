"""Opens a SQLMesh project with no warehouse and no state, and writes nothing into it."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from functools import cached_property
from pathlib import Path

from sqlmesh.core.config import Config
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.snapshot import Snapshot
from sqlmesh.core.state_sync import StateSync

from planner.domain.request import Location
from planner.mesh.compat.patches import sqlmesh_patched
from planner.mesh.compat.private import Node
from planner.mesh.offline.config import STAND_IN, UNKNOWN_CATALOG, closed_adapter, read_configs
from planner.mesh.offline.imports import isolated
from planner.mesh.offline.state import AssumedState, OfflineVersion
from planner.mesh.project.console import Listener, Progress
from planner.mesh.project.context import PlannerContext
from planner.mesh.project.opening import Project, listening, load_files


class OfflineContext(PlannerContext):
    """A context whose adapters cannot connect, and whose state exists only in memory."""

    is_offline = True

    def __init__(self, configs: dict[Path, Config], gateway: str | None, state: StateSync, cache: Path):
        self._assumed, self._scratch = state, cache
        super().__init__(config=configs, gateway=gateway, load=False, load_state=False)
        # Both versions are read by one Python, so the packages that they import cannot differ.
        self.config.infer_python_dependencies = False

    @property
    def state_sync(self) -> StateSync:
        return self._assumed

    @cached_property
    def cache_dir(self) -> Path:
        return self._scratch

    @property
    def engine_adapter(self) -> EngineAdapter:
        return self.engine_adapters[self.selected_gateway]

    @cached_property
    def engine_adapters(self) -> dict[str, EngineAdapter]:
        connections = {self.selected_gateway: self.connection_config}
        for config in self.configs.values():
            connections |= {n: config.get_connection(n) for n in config.gateways if n not in connections}
        return {name: closed_adapter(connection) for name, connection in connections.items()}

    def version(self, moved: Mapping[Path, Path]) -> OfflineVersion:
        """The project as it would have loaded in each of `moved`'s keys, in place of its value."""
        nodes = {key: _moved_back(node, moved) for key, node in self.nodes.items()}
        snapshots: Sequence[Snapshot] = list(self.snapshots_from(nodes).values())
        statements = [
            type(given).parse_raw(_respelled(given.json(), moved)) for given in self.environment_statements
        ]
        dbt = {
            original / root.relative_to(copy): declared
            for root, declared in self.dbt_declarations.items()
            for original, copy in moved.items()
        }
        return OfflineVersion(snapshots, statements, self.requirements, dbt)


@contextmanager
def open_offline(
    location: Location,
    progress: Progress,
    production: OfflineVersion | None = None,
    moment: int = 0,
    tree: Path | None = None,
    moved: Mapping[Path, Path] | None = None,
) -> Iterator[Project]:
    """The state holds `production`, built until `moment`. For `tree` and `moved` see `isolated`."""
    paths = [path.resolve() for path in location.paths]
    with (
        listening(location, progress) as listener,
        tempfile.TemporaryDirectory(prefix="planner-cache-") as cache,
        isolated(paths, tree or paths[0], moved or {}),
    ):
        known = set(os.environ)
        configs = read_configs(location)
        if unset := sorted(name for name in os.environ.keys() - known if os.environ[name] == STAND_IN):
            listener.log_warning(
                f"The environment lacks {', '.join(unset)}: the configuration got {STAND_IN} instead."
            )
        for config in configs.values():
            # dbt's loader asks the config, and not the context.
            config.cache_dir = cache
        state = AssumedState(production or OfflineVersion(), moment, Path(cache))
        context = OfflineContext(configs, location.gateway, state, Path(cache))
        load_files(context, progress)
        _warn_of_lost_parents(context, listener)
        with sqlmesh_patched():
            yield Project(context, listener, paths[0])


def load_copy(location: Location, copy: Path, original: Path) -> OfflineVersion:
    """The projects at `location`, which lie in `copy`, as they would have loaded in the tree `original`."""
    here, moved = Path.cwd(), {original: copy}
    # A project's code can open files by a relative path.
    there = copy / here.relative_to(original) if here.is_relative_to(original) else here
    there.mkdir(parents=True, exist_ok=True)
    with chdir(there), open_offline(location, lambda _: None, tree=copy, moved=moved) as project:
        assert isinstance(project.context, OfflineContext)
        return project.context.version(moved)


def _moved_back(node: Node, moved: Mapping[Path, Path]) -> Node:
    """A value made from `__file__` holds the copy's folder, and would pass for an edit."""
    text = node.json()
    respelled = _respelled(text, moved)
    return node if respelled == text else type(node).parse_raw(respelled)


def _respelled(text: str, moved: Mapping[Path, Path]) -> str:
    for original, copy in moved.items():
        old, new = (json.dumps(str(path), ensure_ascii=False)[1:-1] for path in (copy, original))
        text = text.replace(old, new)
    return text


def _warn_of_lost_parents(context: OfflineContext, listener: Listener) -> None:
    """Under an unknown catalog, a query that spells the real one seems to read some other table."""
    if context.default_catalog != UNKNOWN_CATALOG:
        return
    own = {
        key.partition(".")[2]: model
        for key, model in context.models.items()
        if model.catalog == UNKNOWN_CATALOG
    }
    for model in context.models.values():
        for parent in sorted(set(model.depends_on or ()) - context.models.keys()):
            if twin := own.get(parent.partition(".")[2]):
                listener.log_warning(
                    f"{model.name} reads {parent.replace(chr(34), '')}, which may be {twin.name}. "
                    "They count as two tables, because the connection's database is not set. Set it."
                )
