"""The edge to a webhook. docs/checks.md describes what is sent."""
