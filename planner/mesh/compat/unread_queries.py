"""Rebuilds the syntax tree of a model from SQLMesh's cache only when something asks for it.

That is most of the cost of loading a cached model or snapshot, and a plan needs few of the trees.
"""

from __future__ import annotations

import gzip
import io
import pickle
from collections import UserDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Final

from sqlglot import serde
from sqlmesh.core.model.common import ParsableSql
from sqlmesh.utils.cache import FileCache
from sqlmesh.utils.pydantic import PRIVATE_FIELDS

from planner.mesh.compat.patching import patched

_CACHES: Final = ("model_definition", "snapshot")
_QUERIES: Final = (".Select", ".Union")


@dataclass
class _Unread:
    """A query as sqlglot pickles it."""

    nodes: list[dict[str, Any]]
    has_owner: bool = False


class _Attributes(UserDict[str, Any]):
    """The private attributes of a `ParsableSql`. To read, copy, compare or pickle them rebuilds its tree."""

    def __getitem__(self, name: str) -> Any:
        if isinstance(value := self.data[name], _Unread):
            value = self.data[name] = serde.load(value.nodes)
        return value


class _Reader(pickle.Unpickler):
    def __init__(self, content: bytes, unread: list[_Unread]) -> None:
        super().__init__(io.BytesIO(content))
        self._unread = unread

    def find_class(self, module: str, name: str, /) -> Any:
        found, unread = super().find_class(module, name), self._unread

        def load(nodes: list[dict[str, Any]]) -> object:
            if not nodes[0][serde.CLASS].endswith(_QUERIES):
                return serde.load(nodes)
            unread.append(_Unread(nodes))
            return unread[-1]

        return load if found is serde.load else found


@contextmanager
def queries_read_on_demand() -> Iterator[None]:
    """An entry with a query outside a `ParsableSql`, as in an audit's argument, is read in SQLMesh's way."""
    get, restore = FileCache.get, ParsableSql.__setstate__

    def get_lazily(cache: FileCache[Any], name: str, entry_id: str = "") -> Any:
        path, unread = cache._cache_entry_path(name, entry_id), list[_Unread]()
        if path.parent.name in _CACHES:
            # SQLMesh deals with a missing or damaged entry.
            with suppress(Exception):
                value = _Reader(gzip.decompress(path.read_bytes()), unread).load()
                if all(query.has_owner for query in unread):
                    return value
        return get(cache, name, entry_id)

    def restore_lazily(text: ParsableSql, state: dict[str, Any]) -> None:
        attributes = state[PRIVATE_FIELDS]
        for query in (value for value in attributes.values() if isinstance(value, _Unread)):
            query.has_owner, state[PRIVATE_FIELDS] = True, _Attributes(attributes)
        restore(text, state)

    with patched(FileCache, "get", get_lazily), patched(ParsableSql, "__setstate__", restore_lazily):
        yield
