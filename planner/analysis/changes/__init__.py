"""Compares two versions of one model. Fingerprints decide what changed; `rules` explains it."""
