"""`plan`, `apply`, `diff` and `verify`, with approval and saved plans."""
