"""The readers of what people keep beside their models: YAML files, settings and git history."""
