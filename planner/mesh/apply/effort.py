"""Counts what an apply has done so far, and how long it took."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from planner.analysis.backfill import Work


@dataclass
class Effort:
    """The effort of an apply is its work by model, its seconds by activity, and its warnings."""

    done: dict[str, Work] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    warnings: list[str] = field(default_factory=list)

    def note(self, key: str, work: Work) -> None:
        before = self.done.get(key, Work())
        self.done[key] = Work(before.run | work.run, before.copy | work.copy)

    @contextmanager
    def timed(self, activity: str) -> Iterator[None]:
        """Time that an inner activity takes counts for that one alone."""
        started, counted = time.perf_counter(), sum(self.seconds.values())
        try:
            yield
        finally:
            inner = sum(self.seconds.values()) - counted
            self.seconds[activity] += time.perf_counter() - started - inner
