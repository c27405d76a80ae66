"""A report as one HTML file that makes no request."""

from planner.html_report.document import html

__all__ = ["html"]
