"""What each command does once its flags are parsed.

A command imports its handler only when it runs, so that `--help` loads neither SQLMesh nor the analysis.
"""
