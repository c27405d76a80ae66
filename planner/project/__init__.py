"""The files that users write for the planner."""
