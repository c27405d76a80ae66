"""Chooses each model's action, and the intervals that it must run."""

from planner.analysis.backfill.recipe import Options, Recipe
from planner.analysis.backfill.recipes import Backfill
from planner.analysis.backfill.staleness import Comparison, Question
from planner.analysis.backfill.work import Task, Work, split

__all__ = ["Backfill", "Comparison", "Options", "Question", "Recipe", "Task", "Work", "split"]
