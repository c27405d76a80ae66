"""`planner triage` walks upstream from a model to find why its data is missing, late or odd."""
