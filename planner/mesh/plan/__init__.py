"""Makes a plan: SQLMesh's own, with the planner's choice of tables and intervals."""
