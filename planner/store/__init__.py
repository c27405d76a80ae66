"""What the planner records, in a schema of its own beside SQLMesh's state."""

from planner.store.provenance import Store

__all__ = ["Store"]
