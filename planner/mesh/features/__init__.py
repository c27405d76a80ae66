"""Gives each feature outside planning what it needs from SQLMesh, in one file for each need."""
