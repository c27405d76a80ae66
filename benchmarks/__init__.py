"""Stock SQLMesh and the planner, measured side by side."""
