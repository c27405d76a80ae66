"""Reads what an environment holds: its snapshots, their tables and their intervals."""
