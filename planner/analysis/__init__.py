"""Decides what changed between two versions of a project, and what must run.

It touches no warehouse, file or clock.
"""
