"""Turns SQLMesh's models into the planner's own, which the analysis reads."""
