"""The SQLMesh releases whose internals the planner was checked against."""

from __future__ import annotations

import re
from importlib import metadata
from typing import Final

from planner.domain.errors import PlannerError

OLDEST: Final = (0, 236, 4)
FIRST_UNSUPPORTED: Final = (0, 237)


def check_version() -> None:
    requirement = f"sqlmesh>={_dotted(OLDEST)},<{_dotted(FIRST_UNSUPPORTED)}"
    try:
        installed = metadata.version("sqlmesh")
    except metadata.PackageNotFoundError:
        raise PlannerError(f"SQLMesh is not installed. Run: pip install '{requirement}'") from None
    if not OLDEST <= tuple(map(int, re.findall(r"\d+", installed)[:3])) < FIRST_UNSUPPORTED:
        raise PlannerError(
            f"SQLMesh {installed} is not supported: the planner decides which tables SQLMesh may keep, "
            f"and was only checked against {requirement}. Run: pip install '{requirement}'"
        )


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
