"""`planner run`: SQLMesh's run, recorded and reconciled."""
