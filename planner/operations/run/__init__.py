"""`planner run` runs SQLMesh's due models, records the run and checks the reconciliation rules."""
