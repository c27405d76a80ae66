"""Has SQLMesh, and dbt under it, read a project's files as people save them."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from sqlmesh.core import loader

from planner.mesh.configs import is_dbt_project
from planner.mesh.console import Progress
from planner.mesh.context import PlannerContext


@contextmanager
def as_saved(context: PlannerContext, progress: Progress) -> Iterator[None]:
    """For the time of `context.load()`."""

    def opened(path: Path, mode: str, encoding: str) -> IO[str]:
        with Path(path).open("rb") as file:
            if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 and Path(path).suffix == ".sql":
                progress(f"{path} starts with a byte order mark, which SQLMesh's own commands cannot read.")
        return Path(path).open(mode, encoding="utf-8-sig")

    with (
        _replaced(loader, open=opened),
        _dbt(context) if any(map(is_dbt_project, context.configs)) else nullcontext(),
    ):
        yield


@contextmanager
def _dbt(context: PlannerContext) -> Iterator[None]:
    # Only after SQLMesh's loader, which gives dbt's cache another name as it is imported.
    from dbt.parser import manifest, read_files

    read, cache = read_files.load_file_contents, manifest.PARTIAL_PARSE_FILE_NAME
    with (
        _replaced(read_files, load_file_contents=lambda *a, **k: read(*a, **k).removeprefix("\ufeff")),
        # dbt joins this to the project's target folder, which an absolute path leaves out.
        _replaced(
            manifest, PARTIAL_PARSE_FILE_NAME=str(context.cache_dir / cache) if context.is_offline else cache
        ),
    ):
        yield


@contextmanager
def _replaced(module: object, **members: Any) -> Iterator[None]:
    own = vars(module)
    before = {name: own[name] for name in members if name in own}
    own.update(members)
    try:
        yield
    finally:
        for name in members:
            del own[name]
        own.update(before)
