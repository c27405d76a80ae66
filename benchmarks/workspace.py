"""The work folder: projects that are built once and kept, and throwaway copies of them."""

from __future__ import annotations

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from benchmarks.processes import ROOT

DEFAULT_WORK = ROOT / ".cache" / "bench"


def write_files(project: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)


def built_once(work: Path, name: str, files: Mapping[str, str], build: Callable[[Path], object]) -> Path:
    """A project of `files` that `build` has run in. Other files or library versions get another folder."""
    inputs = repr((sorted(files.items()), version("sqlmesh"), version("sqlglot"), version("duckdb")))
    project = work / f"{name}-{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
    if not project.exists():
        print(f"Building {project}", file=sys.stderr)
        with scratch(work) as unfinished:
            write_files(unfinished, files)
            build(unfinished)
            unfinished.rename(project)
    return project


@contextmanager
def scratch(work: Path, copy_of: Path | None = None) -> Iterator[Path]:
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=work) as folder:
        project = Path(folder) / "project"
        if copy_of:
            shutil.copytree(copy_of, project)
        else:
            project.mkdir()
        yield project
