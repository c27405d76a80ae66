"""The words in which triage describes what it saw. Their values appear in JSON, so they never change."""

from __future__ import annotations

from enum import StrEnum


class Check(StrEnum):
    """The checks that triage makes of each table."""

    RUN = "run"
    ROWS = "rows"
    FRESHNESS = "freshness"
    DRIFT = "drift"
    RELEASES = "releases"
    RECONCILIATION = "reconciliation"


class Weight(StrEnum):
    FAULT = "fault"
    HINT = "hint"
    """Odd, but known to be harmless at times. It counts once a fault right below has no other reason."""
    FINE = "fine"


class Symptom(StrEnum):
    """What is wrong with a table. Where a table has several symptoms, the first here tells most."""

    MISSING = "missing"
    DRIFT = "drift"
    UNKNOWN_COLUMN = "unknown_column"
    RELEASE = "release"
    UNREADABLE = "unreadable"
    FAILED = "failed"
    AUDIT_FAILED = "audit_failed"
    LOAD_FAILED = "load_failed"
    NOT_LOADED = "not_loaded"
    BEHIND = "behind"
    EMPTY = "empty"
    LOW = "low"
    HIGH = "high"
    UNRECONCILED = "unreconciled"
