"""Decides whether a change may be released."""
