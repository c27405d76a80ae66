"""Decides what changed between two versions of a project, and what must run.

It touches no warehouse, file or clock. The helpers that its examples use are in the root's conftest.py.
"""
