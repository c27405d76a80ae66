"""Draws the report documents for people. Each renderer reads a document and nothing else."""

from planner.render.outcome import outcome_text
from planner.render.page import clean
from planner.render.plan import diff_text, plan_text, refusals_text
from planner.render.verification import verify_text

__all__ = ["clean", "diff_text", "outcome_text", "plan_text", "refusals_text", "verify_text"]
