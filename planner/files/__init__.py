"""Reads what people keep beside their models: YAML, settings and git history."""
