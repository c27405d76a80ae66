"""Reads CSV, JSON Lines and Parquet files, as people save them, into a scratch DuckDB database."""

from planner.project.data.engine import Engine, scratch_engine
from planner.project.data.reading import DataFile, find_file, load, read_rows
from planner.project.data.values import Spelling

__all__ = ["DataFile", "Engine", "Spelling", "find_file", "load", "read_rows", "scratch_engine"]
