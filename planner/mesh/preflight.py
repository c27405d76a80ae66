"""What SQLMesh checks before a plan, one step at a time, and whom its configuration lets approve."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from sqlmesh.core.config import Config, load_configs

from planner.domain.errors import RefusedError
from planner.domain.request import Location
from planner.mesh.console import Listener
from planner.mesh.failures import explained
from planner.mesh.project import Project

Approvers = frozenset[str] | None
"""The GitHub logins of the users with the role `required_approver`; None if nobody has the role."""


def lint(project: Project) -> int:
    """Returns how many models the project has."""
    project.context.lint_models()
    return len(project.context.models)


def run_tests(project: Project) -> int:
    """Returns how many ran."""
    result = project.context.test()
    if not result.wasSuccessful():
        raise RefusedError(
            "\n\n".join([*project.listener.details, "Unit tests failed. Fix them or the model."])
        )
    return result.testsRun


def required_approvers(project: Project) -> Approvers:
    return _approvers(project.context.configs.values())


def required_approvers_in_copy(copy: Location, checkout: Path) -> Approvers:
    """For another version of the project that is loaded from `checkout`. Only its configuration is read."""
    with explained(Listener(lambda _: None), ()), _apart_from(checkout, copy.paths):
        return _approvers(load_configs(copy.config, Config, copy.paths).values())


def _approvers(configs: Iterable[Config]) -> Approvers:
    users = [user for config in configs for user in config.users if user.is_required_approver]
    return frozenset(user.github_username for user in users if user.github_username) if users else None


@contextmanager
def _apart_from(checkout: Path, copies: Iterable[Path]) -> Iterator[None]:
    """Each version's config.py must import its own modules, and leave its .env to itself."""
    variables, hidden = dict(os.environ), _forget_modules([checkout])
    try:
        yield
    finally:
        _forget_modules(copies)
        sys.modules.update(hidden)
        os.environ.clear()
        os.environ.update(variables)


def _forget_modules(folders: Iterable[Path]) -> dict[str, ModuleType]:
    prefixes = tuple(f"{folder}{os.sep}" for folder in folders)
    names = [
        name
        for name, module in list(sys.modules.items())
        if (file := str(getattr(module, "__dict__", {}).get("__file__"))).startswith(prefixes)
        and "site-packages" not in file
        and name.partition(".")[0] not in ("planner", "__main__", *sys.stdlib_module_names)
    ]
    return {name: sys.modules.pop(name) for name in names}
