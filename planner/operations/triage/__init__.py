"""`planner triage`: walks upstream from a model to what explains its state."""
