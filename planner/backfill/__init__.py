"""Chooses each model's action, and the intervals that it must run."""

from planner.backfill.recipe import Options, Recipe
from planner.backfill.recipes import Backfill
from planner.backfill.staleness import Comparison, Question
from planner.backfill.work import Task, Work, split

__all__ = ["Backfill", "Comparison", "Options", "Question", "Recipe", "Task", "Work", "split"]
