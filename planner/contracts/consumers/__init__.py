"""Protects consumers, the readers outside the project, through edits, new versions and deprecations."""
