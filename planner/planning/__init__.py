"""This package plans and applies a change: `plan`, `apply`, `diff` and `verify`, with approval."""
