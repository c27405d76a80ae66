"""Reads and edits the files under a project's `contracts/` folder."""
