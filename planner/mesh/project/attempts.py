"""Lets a command make another plan after one that failed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from planner.mesh.project.errors import explained
from planner.mesh.project.opening import Project


@contextmanager
def attempt(project: Project) -> Iterator[None]:
    """What goes wrong inside leaves as a `PlannerError`, and leaves no trace in later messages."""
    try:
        with explained(project.listener):
            yield
    finally:
        project.listener.details.clear()
        project.take_warnings()
