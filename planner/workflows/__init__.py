"""One function for each use case. `planner` exports them as its Python API."""
