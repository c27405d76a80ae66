"""Loads a project or a model file with no warehouse and no state."""
