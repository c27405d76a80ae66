"""Contracts and their consumers: what is promised, who relies on it, and whether a change keeps it."""
