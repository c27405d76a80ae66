"""`planner drift` reports how the warehouse's tables have changed, and what each change reaches."""
