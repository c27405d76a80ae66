"""Chooses each model's action, and the intervals that it must run."""

from planner.analysis.backfill.backfill import Backfill
from planner.analysis.backfill.recipe import Options
from planner.analysis.backfill.staleness import Question
from planner.analysis.backfill.work import Task, Work, split

__all__ = ["Backfill", "Options", "Question", "Task", "Work", "split"]
