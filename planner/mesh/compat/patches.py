"""The changes to SQLMesh's behaviour that hold while a project is open."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from planner.mesh.compat.dbt_this import own_columns_bound
from planner.mesh.compat.first_interval import whole_first_intervals
from planner.mesh.compat.partitions import complete_overwrites


@contextmanager
def sqlmesh_patched() -> Iterator[None]:
    with own_columns_bound(), complete_overwrites(), whole_first_intervals():
        yield
