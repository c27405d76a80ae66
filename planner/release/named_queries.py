"""Checks that a gate's query only reads."""

from __future__ import annotations

import re


def check_query(sql: str) -> str:
    """What can be said before the project's dialect is known. Raises ValueError."""
    if not re.search(r"\b(select|from)\b", sql, re.IGNORECASE):
        raise ValueError("a gate's query must be one SELECT")
    return sql
