"""Reads the times that users type, as SQLMesh does."""

from __future__ import annotations

from sqlmesh.utils.date import now_timestamp, to_timestamp

from planner.domain.errors import PlannerError
from planner.domain.times import to_datetime


def moment_of(text: str | None, flag: str = "--execution-time", now: int | None = None) -> int:
    """With no text, the present. A phrase such as '2 days ago' counts from `now`."""
    try:
        base = None if now is None else to_datetime(now)
        return now_timestamp() if text is None else to_timestamp(text, relative_base=base)
    except ValueError:
        raise PlannerError(
            f"{flag} {text} is not a time. Write 2025-03-31, '2025-03-31 06:00' or '2 days ago'."
        ) from None
