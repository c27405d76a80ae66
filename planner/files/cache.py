"""Keeps results between commands, in a folder of SQLMesh's cache.

SQLMesh's own `FileCache` cannot be read without importing SQLMesh, and gives syntax trees back with their
empty arguments dropped.
"""

from __future__ import annotations

import copyreg
import hashlib
import io
import os
import pickle
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Final, TypeVar

from sqlglot import exp

from planner.domain.secrets import SECRETS

_Value = TypeVar("_Value")

FOLDER: Final = "planner"
_SEAL_BYTES: Final = 32
_KEPT_SECONDS: Final = 7 * 24 * 3600


class Cache:
    """Each entry has a name, and is given back only for the key that it was stored under.

    The key is text that spells all that the value follows from, apart from the installed code. Whatever is
    wrong with the folder or a file, the entry is merely missing.
    """

    def __init__(self, sqlmesh_cache: Path) -> None:
        self._folder = sqlmesh_cache / FOLDER
        self._is_prepared = False

    def get(self, kind: type[_Value], name: str, key: str) -> _Value | None:
        try:
            data = self._path(kind, name).read_bytes()
        except OSError:
            return None
        seal, content = data[:_SEAL_BYTES], data[_SEAL_BYTES:]
        if seal == _seal(key, content):
            with suppress(pickle.UnpicklingError):
                value: _Value = _GuardedUnpickler(io.BytesIO(content)).load()
                return value
        return None

    def put(self, name: str, key: str, value: object) -> None:
        """Nothing is stored if the key or the value holds a secret that the process has met."""
        with suppress(OSError, RecursionError, pickle.PicklingError):
            content = pickled(value)
            if SECRETS and _has_secret(key + "\n" + content.decode(errors="replace")):
                return
            self._prepare()
            handle, unfinished = tempfile.mkstemp(dir=self._folder)
            with os.fdopen(handle, "wb") as file:
                file.write(_seal(key, content) + content)
            Path(unfinished).replace(self._path(type(value), name))

    def _path(self, kind: type, name: str) -> Path:
        return self._folder / f"{kind.__name__}-{hashlib.sha256(_bytes(name)).hexdigest()[:24]}"

    def _prepare(self) -> None:
        """Makes the folder, hides it from git, and deletes old entries."""
        if self._is_prepared:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / ".gitignore").write_text("*\n")
        oldest = time.time() - _KEPT_SECONDS
        for path in self._folder.iterdir():
            with suppress(OSError):
                if path.stat().st_mtime < oldest:
                    path.unlink()
        self._is_prepared = True


def pickled(value: object) -> bytes:
    """With its syntax trees exactly as they are, in a form that is read back without a call for each node."""
    _TreePickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


class _TreePickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, exp.Expression):
            return NotImplemented
        # A node's hash holds for one process only.
        slots = {name: getattr(value, name) for name in exp.Expression.__slots__} | {"_hash": None}
        return copyreg.__newobj__, (type(value),), (getattr(value, "__dict__", None) or None, slots)  # type: ignore[attr-defined]


class _GuardedUnpickler(pickle.Unpickler):
    """SQLMesh starts its telemetry unless `planner.mesh` is what imports it."""

    def find_class(self, module: str, name: str, /) -> Any:
        if module.partition(".")[0] == "sqlmesh" and "sqlmesh" not in sys.modules:
            raise pickle.UnpicklingError(f"{module} is not imported")
        return super().find_class(module, name)


def _has_secret(text: str) -> bool:
    return SECRETS.redacted(text) != text or SECRETS.redacted_name(text) != text


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(installed_code() + hashlib.sha256(_bytes(key)).digest() + content).digest()


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


@cache
def installed_code() -> bytes:
    """A digest of Python's version, every installed package's, and the times of the planner's own files."""
    found = [sys.version]
    for folder in sys.path:
        with suppress(OSError):
            found += (path.name for path in Path(folder).glob("*-info"))
    for folder, _, names in os.walk(Path(__file__).parents[1]):
        for name in (name for name in names if name.endswith(".py")):
            status = Path(folder, name).stat()
            found.append(f"{folder} {name} {status.st_size} {status.st_mtime_ns}")
    return hashlib.sha256(_bytes("\n".join(sorted(set(found))))).digest()
