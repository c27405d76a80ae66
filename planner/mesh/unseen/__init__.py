"""Finds the changes that SQLMesh's fingerprint leaves out: `before_all`, seed values and dbt's `env_var`."""
