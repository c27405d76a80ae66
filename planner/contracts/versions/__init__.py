"""The commands that list and edit a contract's versions."""
