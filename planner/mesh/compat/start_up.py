"""Imports SQLMesh without the work that few commands need, which is put off until one does."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any, cast

from pydantic import BaseModel, ConfigDict

from planner.mesh.compat.patching import patched


class OnDemand:
    """Stands in for an object, which is made when one of its attributes is first asked for."""

    def __init__(self, make: Callable[[], object]) -> None:
        self._make = cache(make)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._make(), name)


def import_sqlmesh() -> None:
    # dateparser compiles a pattern for each of 800 time zones. Only Fabric's adapter needs `requests`.
    regex = import_module("regex")
    compile_now = regex.compile

    def compile_later(*given: Any, **named: Any) -> object:
        if sys._getframe(1).f_globals["__name__"] == "dateparser.timezone_parser":
            return OnDemand(partial(compile_now, *given, **named))
        return compile_now(*given, **named)

    with (
        patched(regex, "compile", compile_later),
        import_put_off("requests"),
        # SQLMesh defines a hundred pydantic models, such as one for each engine, and a command uses few.
        patched(BaseModel, "model_config", ConfigDict(defer_build=True)),
    ):
        import_module("sqlmesh")


@contextmanager
def import_put_off(name: str) -> Iterator[None]:
    """An `import` of the module inside gives a stand-in, which imports it when it is first used."""

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    def load() -> ModuleType:
        withdraw()
        return import_module(name)

    stand_in = cast(ModuleType, OnDemand(load))
    # The import statement itself looks at this.
    vars(stand_in)["__spec__"] = None
    sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        withdraw()
