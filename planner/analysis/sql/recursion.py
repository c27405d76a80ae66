"""Gives the recursive passes a deeper stack, since a chain of CTEs makes terms far deeper than its text."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Final, TypeVar

_Result = TypeVar("_Result")

_MOST_FRAMES: Final = 20_000
# Only the pages that are touched take up memory.
_STACK_BYTES: Final = 128 * 2**20
# Both settings are the process's.
_LOCK: Final = threading.Lock()


def with_room(work: Callable[[], _Result]) -> _Result:
    """Does it again on a larger stack if it overflows this one. Past that it raises RecursionError."""
    try:
        return work()
    except RecursionError:
        from concurrent.futures import ThreadPoolExecutor

    with _LOCK:
        frames, size = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
        sys.setrecursionlimit(max(frames, _MOST_FRAMES))
        try:
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(work).result()
        finally:
            sys.setrecursionlimit(frames)
            threading.stack_size(size)
