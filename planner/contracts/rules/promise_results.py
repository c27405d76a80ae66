"""Tests a contract's promises on data, both before a promotion and in `contracts check`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from planner.contracts.rules.promises import Promise
from planner.contracts.rules.violations import JOINED, PromiseScope, breaches, violations
from planner.domain.contract import Reference
from planner.domain.errors import PlannerError

CountRows = Callable[[str, exp.Query], int]
"""Runs a named query and returns how many rows it finds, or raises `PlannerError` with a phrase."""


@dataclass(frozen=True)
class PromiseResult:
    """The outcome of testing one promise. `skipped` and `error` say why the test did not run."""

    promise: Promise
    failures: int = 0
    """The number of rows that break the promise, or 1 if the table as a whole does."""
    skipped: str | None = None
    error: str | None = None


def check_promises(promises: Sequence[Promise], scope: PromiseScope, count: CountRows) -> list[PromiseResult]:
    """Returns a result for each promise, in order. A test that cannot run does not stop the others."""
    kept = _kept_in_one_scan(
        [promise for promise in promises if not _why_skipped(promise, scope)], scope, count
    )
    return [PromiseResult(each) if each in kept else _checked(each, scope, count) for each in promises]


def _kept_in_one_scan(promises: Sequence[Promise], scope: PromiseScope, count: CountRows) -> list[Promise]:
    """The promises that look at one row at a time, if no row breaks any of them."""
    simple = [promise for promise in promises if promise.is_about_rows and promise.kind not in JOINED]
    if len(simple) < 2:
        return []
    query, tests = breaches(simple, scope)
    with suppress(PlannerError):
        if not count("rows", query.select("1 AS broken").where(exp.or_(*tests))):
            return simple
    return []


def _checked(promise: Promise, scope: PromiseScope, count: CountRows) -> PromiseResult:
    if cause := _why_skipped(promise, scope):
        return PromiseResult(promise, skipped=cause)
    try:
        return PromiseResult(promise, count(promise.id, violations(promise, scope)))
    except PlannerError as error:
        return PromiseResult(promise, error=str(error).rstrip("."))


def _why_skipped(promise: Promise, scope: PromiseScope) -> str | None:
    if missing := [name for name in promise.columns if scope.table.name_of(name) is None]:
        return f"there is no column {missing[0]}"
    return scope.unreachable.get(promise.terms) if isinstance(promise.terms, Reference) else None
