"""Frozen value types, and the protocols that pass between the edges."""
