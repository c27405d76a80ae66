"""Walks the graph in order, and finds what each change does to every model below it."""

from planner.impact.graph import Cause, Impact, Impacts
from planner.impact.refusals import refusals
from planner.impact.side import Side
from planner.impact.walk import assess

__all__ = ["Cause", "Impact", "Impacts", "Side", "assess", "refusals"]
