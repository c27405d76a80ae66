"""The optional `planner.yaml` at the top of a project."""

from __future__ import annotations

from pathlib import Path
from typing import Final

from pydantic import BaseModel, ConfigDict, Field, field_validator

from planner.domain.errors import PlannerError
from planner.domain.request import Location
from planner.files.ci_settings import Ci
from planner.files.gate_settings import Gates
from planner.files.operation_settings import ReconciliationRule, Triage
from planner.files.yaml import Versioned, load_yaml

FORMAT_VERSION: Final = 1
FILE_NAMES: Final = ("planner.yaml", "planner.yml")
MAX_BYTES: Final = 64 * 1024


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Actions(_Section):
    """The savings that the planner may make. With all of them off, every reached model is rebuilt."""

    reuse: bool = True
    derive: bool = True
    patch: bool = True
    cutoff: bool = True


class Settings(_Section, Versioned):
    actions: Actions = Actions()
    ci: Ci = Ci()
    gates: Gates = Gates()
    reconciliation: dict[str, ReconciliationRule] = {}
    triage: Triage = Triage()
    recomputable: tuple[str, ...] = ()
    """Models whose sources always hold all that matters, so that no loss of history is looked for.

    A `*` in a name stands for any text.
    """
    lock_timeout: float = Field(default=600, ge=0)
    """How many seconds an apply waits for another to finish."""

    @field_validator("actions", "ci", "gates", "reconciliation", "triage", mode="before")
    @classmethod
    def _empty_section_has_defaults(cls, value: object) -> object:
        return {} if value is None else value


def load_settings(root: Path) -> Settings:
    """The settings of the project in `root`; the defaults where it has no file."""
    # A dangling link counts, since ignoring it would silently switch every action back on.
    paths = [path for name in FILE_NAMES if (path := root / name).is_symlink() or path.exists()]
    if not paths:
        return Settings()
    if len(paths) > 1:
        raise PlannerError(f"{root} has both {' and '.join(FILE_NAMES)}. Keep one of them.")
    file = load_yaml(paths[0], max_bytes=MAX_BYTES)
    file.check_format(FORMAT_VERSION)
    settings = file.validate(Settings)
    if not settings.gates.consumers:
        return settings

    from planner.files.consumers import with_consumer_queries

    return settings.model_copy(update={"gates": with_consumer_queries(settings.gates, root, file)})


def settings_of(location: Location) -> Settings:
    first, *others = location.paths
    settings = load_settings(first)
    for path in others:
        if not set(load_settings(path).gates.rules) <= set(settings.gates.rules):
            raise PlannerError(
                f"The planner.yaml in {path} has gates that would not run, since only the first project's "
                f"settings are read. Copy them to the planner.yaml in {first}, or name {path} first."
            )
    return settings
