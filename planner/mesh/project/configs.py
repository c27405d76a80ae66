"""Reads the configuration of each project, be it SQLMesh's or dbt's."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Final

from sqlmesh.core.config import Config, ModelDefaultsConfig, PlanConfig
from sqlmesh.core.config.common import ALL_CONFIG_FILENAMES, DBT_PROJECT_FILENAME, VirtualEnvironmentMode
from sqlmesh.core.config.loader import load_config_from_env, load_configs

from planner.domain.errors import PlannerError
from planner.domain.request import Location
from planner.mesh.project.secret_sources import note_configs, note_environment

_DBT_START: Final = "2020-01-01"
"""SQLMesh needs a start, which dbt's models never look at. One that moved would be a daily change."""


def is_project(path: Path) -> bool:
    return _has_config(path) or is_dbt_project(path)


def is_dbt_project(path: Path) -> bool:
    return (path / DBT_PROJECT_FILENAME).exists()


def configs_at(location: Location) -> dict[Path, Config]:
    paths = list(dict.fromkeys(path.resolve() for path in location.paths))
    try:
        configs = _read(location, paths)
    finally:
        # Only now has SQLMesh loaded `.env`.
        note_environment(os.environ, paths)
    note_configs(configs.values())
    return configs


def _read(location: Location, paths: list[Path]) -> dict[Path, Config]:
    if not any(map(is_dbt_project, paths)):
        return load_configs(location.config, Config, paths)
    if find_spec("dbt") is None or find_spec("dbt.cli") is None:
        raise PlannerError(
            f"{next(filter(is_dbt_project, paths))} is a dbt project, and dbt is not installed. Install "
            "'sqlmesh-planner[dbt]' and your warehouse's adapter, such as dbt-duckdb."
        )
    configs: dict[Path, Config] = {}
    for path in paths:
        if _has_config(path):
            configs |= load_configs(location.config, Config, [path], target=location.gateway)
        else:
            configs[path] = _as_if_initialised(path, location.gateway)
    return configs


def _has_config(path: Path) -> bool:
    return any((path / name).exists() for name in ALL_CONFIG_FILENAMES)


def _as_if_initialised(path: Path, target: str | None) -> Config:
    """What `sqlmesh init -t dbt` writes, so that SQLMesh finds the same state if that is run later."""
    from sqlmesh.dbt.loader import sqlmesh_config

    config = sqlmesh_config(
        path,
        dbt_target_name=target,
        infer_state_schema_name=True,
        model_defaults=ModelDefaultsConfig(start=_DBT_START),
        plan=PlanConfig(always_recreate_environment=True),
        virtual_environment_mode=VirtualEnvironmentMode.DEV_ONLY,
    )
    return (
        config.update_with(Config.parse_obj(overrides)) if (overrides := load_config_from_env()) else config
    )
