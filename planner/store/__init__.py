"""The planner's own tables, which stand in a schema beside SQLMesh's state."""

from planner.store.provenance import Store

__all__ = ["Store"]
