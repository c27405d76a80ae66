"""The one way in which the planner patches a library: for the length of a `with` block."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import update_wrapper
from inspect import isfunction, ismodule


@contextmanager
def patched(owner: object, name: str, value: object) -> Iterator[None]:
    """Replace an attribute of a class, module or object. An inherited attribute is inherited again after."""
    own = {"__class__": type(owner), **vars(owner)}
    was_own, former = name in own, own.get(name)
    if ismodule(owner) and isfunction(former) and isfunction(value):
        # A macro can import the function. SQLMesh stores where it came from, in the model's fingerprint.
        update_wrapper(value, former)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if was_own:
            setattr(owner, name, former)
        else:
            delattr(owner, name)
