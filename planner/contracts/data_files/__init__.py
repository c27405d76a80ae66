"""Reads CSV, JSON Lines and Parquet files, as people save them, into a scratch DuckDB database."""

from planner.contracts.data_files.engine import ScratchDatabase, scratch_engine
from planner.contracts.data_files.reading import DataFile, find_file, load, read_rows
from planner.contracts.data_files.values import Spelling

__all__ = ["DataFile", "ScratchDatabase", "Spelling", "find_file", "load", "read_rows", "scratch_engine"]
