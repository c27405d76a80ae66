"""`planner rollback`: returns production to an earlier release, and repairs what was written since."""
