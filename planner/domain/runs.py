"""What a scheduled run did to one model."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from planner.domain.times import DAY, HOUR, Times, Unit, to_datetime


class Status(StrEnum):
    """How a model's run ended. The values are stored and appear in JSON, so they never change."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    AUDIT_FAILED = "audit_failed"
    SKIPPED = "skipped"
    """Something upstream failed."""
    WAITING = "waiting"
    """A signal said that its data is not ready."""
    INTERRUPTED = "interrupted"


@dataclass(frozen=True, slots=True)
class ModelRun:
    key: str
    version: str
    """Of the table that it wrote to."""
    status: Status
    times: Times
    """The intervals that were due."""
    intervals: int = 1
    rows: int | None = None
    seconds: float = 0.0
    error: str | None = None
    run: int = 0
    at: int = 0
    """Its execution time."""
    ended: int = 0
    """By the clock."""

    def __str__(self) -> str:
        return f"Run {self.run} ({to_datetime(self.at):%Y-%m-%d %H:%M})"

    def is_current(self, version: str, held: Times) -> bool:
        """Whether neither an apply nor stock SQLMesh has taken the table further since."""
        if version != self.version:
            return False
        return held.end <= self.times.end if self.status is Status.SUCCEEDED else bool(self.times - held)


@dataclass(frozen=True, slots=True)
class Pace:
    """How far a model has run, and how far it should have."""

    unit: Unit
    """What one run adds; an hour at least."""
    held: int
    due: int


def pace(unit: Unit, cron_step: int, held: int, due: int) -> Pace:
    """Hours that are computed once a day are looked at by the day."""
    if unit.length and unit.length < DAY:
        unit = Unit.DAY if cron_step > HOUR else Unit.HOUR
    return Pace(unit, unit.floor(held), unit.floor(max(held, due)))
