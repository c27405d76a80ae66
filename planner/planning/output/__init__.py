"""This package draws plans and their outcomes as terminal text and Markdown."""
