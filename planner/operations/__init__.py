"""The commands for a warehouse in operation: `run`, `drift` and `triage`."""
