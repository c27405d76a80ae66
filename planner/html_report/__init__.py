"""This package draws a report as one HTML file that loads nothing from the network."""

from planner.html_report.document import html

__all__ = ["html"]
