"""`planner drift`: how the warehouse's tables have changed, and whom that reaches."""
