"""Compares each recomputed table with the one that it replaces, to find lost history and late rows."""
