"""Applies a plan: builds its tables aside, and promotes them."""
