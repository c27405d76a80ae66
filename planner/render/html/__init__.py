"""A report as one HTML file that makes no request."""

from planner.render.html.document import html

__all__ = ["html"]
