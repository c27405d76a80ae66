"""The SQL that compares two tables inside the engine. It is built here and run elsewhere."""

from planner.queries.axis import bucket_times, within
from planner.queries.compare import Pairs, Side, differences, obstacle

__all__ = ["Pairs", "Side", "bucket_times", "differences", "obstacle", "within"]
