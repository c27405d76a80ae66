"""All SQL that differs by engine. It is built here and run elsewhere."""

from planner.engines.table_hashes import Pairs, Side, differences, obstacle
from planner.engines.time_column import bucket_times, within

__all__ = ["Pairs", "Side", "bucket_times", "differences", "obstacle", "within"]
