"""What a user asks a plan for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Location:
    paths: tuple[Path, ...] = (Path(),)
    gateway: str | None = None
    config: str | None = None
    """The name of a config object in `config.py`."""


@dataclass(frozen=True, slots=True)
class Request:
    """A field means what SQLMesh's flag of that name means."""

    environment: str = "prod"
    start: str | None = None
    end: str | None = None
    execution_time: str | None = None
    select_models: tuple[str, ...] = ()
    forward_only: bool = False
    allow_destructive_models: tuple[str, ...] = ()
    allow_additive_models: tuple[str, ...] = ()
    include_unmodified: bool = False
    skip_tests: bool = False
    skip_linter: bool = False
    lineage: bool = False
    """Not SQLMesh's: add the column graph to the report, which takes reading every model's query."""
    from_production: bool = False
    """Not SQLMesh's: plan a dev environment afresh from production, whatever it holds."""
    rebuild_models: tuple[str, ...] = ()
    """Not SQLMesh's: models of the plan to compute afresh, whatever could be kept."""
    forward_only_models: tuple[str, ...] = ()
    """Not SQLMesh's: models of the plan to change in place, as `forward_only` does for all."""
    keep_history: tuple[str, ...] = ()
    """Not SQLMesh's: models that keep their old rows wherever computing them again would lose history."""
    accept_loss: tuple[str, ...] = ()
    """Not SQLMesh's: models that may lose such history."""
    repair: str | None = None
    """Not SQLMesh's: a bad release. What was written wrong since is computed again."""


Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


def location_of(paths: Paths, gateway: str | None, config: str | None) -> Location:
    folders = [paths] if isinstance(paths, str | PathLike) else list(paths)
    return Location(tuple(map(Path, folders or ["."])), gateway, config)
