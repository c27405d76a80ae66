"""Walks the graph in order, and finds what each change does to every model below it."""

from planner.reach.graph import Cause, Impact, Impacts
from planner.reach.refusals import refusals
from planner.reach.side import Side
from planner.reach.walk import assess

__all__ = ["Cause", "Impact", "Impacts", "Side", "assess", "refusals"]
