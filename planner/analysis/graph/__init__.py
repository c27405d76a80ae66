"""Walks the graph in order, and finds what each change does to every model below it."""

from planner.analysis.graph.broken_readers import refusals
from planner.analysis.graph.impacts import Impact, Impacts
from planner.analysis.graph.project_version import ProjectVersion
from planner.analysis.graph.walk import assess

__all__ = ["Impact", "Impacts", "ProjectVersion", "assess", "refusals"]
