"""A semantic change planner for SQLMesh."""
