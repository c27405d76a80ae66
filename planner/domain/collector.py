"""Has Python's garbage collector run seldom while the planner works."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

_NEW_OBJECTS: Final = 700_000
_OBJECTS_OF_A_MODEL: Final = 2_500


@contextmanager
def few_collections() -> Iterator[None]:
    """Syntax trees are millions of small objects that live to the end, so most collections find nothing."""
    former = gc.get_threshold()
    gc.set_threshold(max(former[0], _NEW_OBJECTS), 10, 10)
    try:
        yield
    finally:
        # A lower threshold starts a collection at once, so it is left to the outermost block.
        if former[0] < _NEW_OBJECTS:
            gc.set_threshold(*former)


def make_room_for(models: int) -> None:
    """Inside `few_collections`, lets a large project be planned before the first collection."""
    gc.set_threshold(max(gc.get_threshold()[0], models * _OBJECTS_OF_A_MODEL))
