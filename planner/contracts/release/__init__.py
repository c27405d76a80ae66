"""Holds a plan to the project's contracts, before it is built and before it is promoted."""
