"""Draws the report documents for people. Each renderer reads a document and nothing else."""
