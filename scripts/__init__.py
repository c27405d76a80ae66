"""Programs for working on the planner. They are not installed with it."""
