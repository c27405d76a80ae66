"""Builds a plan's report from the analysis."""
