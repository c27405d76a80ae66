"""Has SQLMesh, and dbt under it, read a project's files as they are saved now."""

from __future__ import annotations

import codecs
import inspect
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from sqlmesh.core import loader
from sqlmesh.core.model import SqlModel
from sqlmesh.core.model.cache import OptimizedQueryCache

from planner.mesh.convert.dbt_env import env_vars_of
from planner.mesh.convert.properties import digest
from planner.mesh.project.configs import is_dbt_project
from planner.mesh.project.console import Progress
from planner.mesh.project.context import PlannerContext


@contextmanager
def as_saved(context: PlannerContext, progress: Progress) -> Iterator[None]:
    """For the time of `context.load()`."""

    def opened(path: Path, mode: str, encoding: str) -> IO[str]:
        with Path(path).open("rb") as file:
            if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 and Path(path).suffix == ".sql":
                progress(f"{path} starts with a byte order mark, which SQLMesh's own commands cannot read.")
        return Path(path).open(mode, encoding="utf-8-sig")

    with ExitStack() as changes:
        _replace(changes, loader, "open", opened)
        if any(map(is_dbt_project, context.configs)):
            _prepare_dbt(changes, context)
        yield


def _prepare_dbt(changes: ExitStack, context: PlannerContext) -> None:
    os.environ["DBT_SEND_ANONYMOUS_USAGE_STATS"] = "false"
    # First, since it gives dbt's cache a name of its own as it is imported.
    from sqlmesh.dbt.loader import DbtLoader

    # isort: split
    from dbt.parser import manifest, read_files
    from dbt_common.events.event_manager_client import cleanup_event_logger

    # dbt's default logger writes to standard output, where the report goes.
    cleanup_event_logger()
    read = read_files.load_file_contents
    _replace(changes, read_files, "load_file_contents", lambda *a, **k: read(*a, **k).removeprefix("\ufeff"))
    if context.is_offline:
        # dbt joins this to the project's target folder, which an absolute path leaves out.
        name = str(context.cache_dir / manifest.PARTIAL_PARSE_FILE_NAME)
        _replace(changes, manifest, "PARTIAL_PARSE_FILE_NAME", name)

    entry_id, surroundings = DbtLoader._Cache._cache_entry_id, cache(_surroundings)

    def exact_entry_id(self: Any, path: Path) -> str:
        """SQLMesh's own counts whole seconds, and overlooks that a `ref` has come to mean another table."""
        saved = path.stat().st_mtime_ns if path.exists() else None
        return digest(entry_id(self, path), saved, surroundings(self._project))

    _replace(changes, DbtLoader._Cache, "_cache_entry_id", exact_entry_id)

    entry_name = OptimizedQueryCache._entry_name

    def exact_entry_name(_: OptimizedQueryCache, model: SqlModel) -> str:
        """SQLMesh's own would give a query the columns and parents of an `env_var`'s earlier value."""
        variables = env_vars_of(model)
        return entry_name(model) + (digest(sorted(variables.items())) if variables else "")

    _replace(changes, OptimizedQueryCache, "_entry_name", exact_entry_name)


def _surroundings(project: Any) -> str:
    """All that goes into a dbt model, but its own file."""
    manifest = project.context.manifest._manifest
    relations = {**project.context.refs, **project.context.sources}
    own = ("model", "seed", "snapshot")
    return digest(
        sorted(
            (key, file.checksum.checksum)
            for key, file in manifest.files.items()
            if file.parse_file_type not in own
        ),
        [(name, relations[name].relation_info) for name in sorted(relations)],
        [(name, package.variables) for name, package in sorted(project.packages.items())],
        sorted(manifest.env_vars.items()),
    )


def _replace(changes: ExitStack, owner: object, name: str, value: object) -> None:
    if hasattr(owner, name):
        changes.callback(setattr, owner, name, inspect.getattr_static(owner, name))
    else:
        changes.callback(delattr, owner, name)
    setattr(owner, name, value)
