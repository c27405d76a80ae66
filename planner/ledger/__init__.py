"""The record of every release, and `planner releases`."""
