"""Tests a contract's promises in an engine. Only counts come back from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from sqlglot import exp

from planner.contracts.rules.promises import Promise, PromiseKind
from planner.contracts.rules.violations import ROW, PromiseScope, breaches, count_of, measurement
from planner.documents.contract_checks import CheckEntry, Status
from planner.domain.contract import Reference
from planner.domain.errors import PlannerError
from planner.output.words import counted

LINES_SHOWN: Final = 5
REASONS: Final = "_reasons"

Rows = Sequence[tuple[Any, ...]]


@dataclass(frozen=True)
class Subject:
    """What is checked: a table, or the well-formed rows of a file."""

    scope: PromiseScope
    fetch: Callable[[exp.Query], Rows]
    """It raises `PlannerError`, with a phrase for a message."""
    line: str | None = None
    """The column that says where a row is in its file."""
    misfits: Mapping[str, str] = field(default_factory=dict)
    """By column, the one that is true where a value was not of its type, and so is NULL."""
    unreachable: Mapping[Reference, str] = field(default_factory=dict)
    """The references that are not checked, and why."""


@dataclass(frozen=True)
class Fault:
    """A way for a row to fail that is no promise's: `test` needs nothing but the row."""

    id: str
    kind: str
    column: str
    says: str
    reason: str
    test: exp.Expr


@dataclass(frozen=True)
class PromiseResults:
    entries: Sequence[CheckEntry]
    rows: int
    failing_rows: int
    query: exp.Select
    """The subject's rows, with nothing selected yet."""
    fails: exp.Expr
    reasons: exp.Expr
    is_complete: bool
    """False if a check of rows could not run, so that a row which did not fail has not passed."""


def judge(
    subject: Subject, promises: Sequence[Promise], faults: Sequence[Fault] = (), flaws: Sequence[str] = ()
) -> PromiseResults:
    """Each of the `flaws` is a reason for which every row fails."""
    entries = {promise.id: entry for promise in promises if (entry := _skipped(subject, promise))}
    open_ = [promise for promise in promises if promise.id not in entries]
    entries |= {promise.id: _measured(subject, promise) for promise in open_ if not promise.is_about_rows}
    of_rows = [promise for promise in open_ if promise.is_about_rows]
    errors: dict[str, CheckEntry] = {}
    try:
        rows, counts = _counts(subject, [*faults, *of_rows])
    except PlannerError:
        # One at a time, to find the check that cannot run and still have the others.
        rows, counts = _counts(subject, faults)
        for promise in of_rows:
            try:
                counts |= _counts(subject, [promise])[1]
            except PlannerError as error:
                errors[promise.id] = _not_run(promise, "error", error)
    ran: list[Promise | Fault] = [*faults, *(promise for promise in of_rows if promise.id in counts)]
    entries |= errors | {check.id: _counted(subject, check, counts[check.id]) for check in ran}

    broken = [check for check in ran if entries[check.id].status == "failed"]
    query, tests = _tests(subject, broken)
    fails = exp.true() if flaws else exp.or_(*tests) if tests else exp.false()
    failing = rows if flaws else max((counts[check.id] for check in broken), default=0)
    if len(broken) > 1 and failing < rows:
        ((failing,),) = subject.fetch(query.select(count_of(fails)))
    ordered = [entries[fault.id] for fault in faults] + [entries[promise.id] for promise in promises]
    reasons = _reasons(flaws, broken, tests)
    return PromiseResults(ordered, rows, failing, query, fails, reasons, bool(flaws) or not errors)


def _skipped(subject: Subject, promise: Promise) -> CheckEntry | None:
    if missing := [name for name in promise.columns if subject.scope.table.name_of(name) is None]:
        return _not_run(promise, "skipped", f"there is no column {missing[0]}")
    if isinstance(promise.terms, Reference) and (cause := subject.unreachable.get(promise.terms)):
        return _not_run(promise, "skipped", cause)
    return None


def _tests(subject: Subject, checks: Sequence[Promise | Fault]) -> tuple[exp.Select, list[exp.Expr]]:
    query, found = breaches([check for check in checks if isinstance(check, Promise)], subject.scope)
    remaining, tests = iter(found), []
    for check in checks:
        test = check.test.copy() if isinstance(check, Fault) else next(remaining)
        if (
            isinstance(check, Promise)
            and check.kind is PromiseKind.NOT_NULL
            and check.columns[0] in subject.misfits
        ):
            test = exp.and_(test, exp.not_(exp.column(subject.misfits[check.columns[0]], ROW)))
        tests.append(test)
    return query, tests


def _counts(subject: Subject, checks: Sequence[Promise | Fault]) -> tuple[int, dict[str, int]]:
    query, tests = _tests(subject, checks)
    ((rows, *counts),) = subject.fetch(query.select("COUNT(*)", *map(count_of, tests)))
    return rows, {check.id: count for check, count in zip(checks, counts, strict=True)}


def _counted(subject: Subject, check: Promise | Fault, count: int) -> CheckEntry:
    lines = []
    if count and subject.line:
        query, (test,) = _tests(subject, [check])
        line = exp.column(subject.line, ROW)
        lines = [
            n for (n,) in subject.fetch(query.select(line).where(test).order_by(line).limit(LINES_SHOWN))
        ]
    message = f"{_reason(check)} in {counted(count, 'row')}" if count else check.says
    return _entry(check, message, is_broken=count > 0, failing_rows=count, lines=lines)


def _measured(subject: Subject, promise: Promise) -> CheckEntry:
    try:
        ((measured, is_broken),) = subject.fetch(measurement(promise, subject.scope))
    except PlannerError as error:
        return _not_run(promise, "error", error)
    if not is_broken:
        return _entry(promise, promise.says, is_broken=False)
    what, _, limit = promise.says.rpartition(" is ")
    found = "NULL" if measured is None else round(measured, 6) if isinstance(measured, float) else measured
    demand = f"not be {limit[4:]}" if limit.startswith("not ") else f"be {limit}"
    return _entry(promise, f"{what} is {found}, and must {demand}", is_broken=True)


def _entry(check: Promise | Fault, message: str, *, is_broken: bool, **figures: Any) -> CheckEntry:
    is_blocking = isinstance(check, Fault) or check.blocking
    columns = list(check.columns) if isinstance(check, Promise) else [check.column]
    status: Status = "passed" if not is_broken else "failed" if is_blocking else "warning"
    return CheckEntry(
        id=check.id, kind=check.kind, columns=columns, status=status, message=message, **figures
    )


def _not_run(promise: Promise, status: Status, cause: object) -> CheckEntry:
    message = f"whether {promise.says}: {str(cause).rstrip('.')}"
    return _entry(promise, message, is_broken=False).model_copy(update={"status": status})


def _reason(check: Promise | Fault) -> str:
    return check.reason if isinstance(check, Fault) else check.breach


def _reasons(flaws: Sequence[str], checks: Sequence[Promise | Fault], tests: Sequence[exp.Expr]) -> exp.Expr:
    empty, always = exp.Literal.string(""), exp.Literal.string("".join(f"; {flaw}" for flaw in flaws))
    parts = [
        exp.case().when(test, exp.Literal.string(f"; {_reason(check)}")).else_(empty)
        for check, test in zip(checks, tests, strict=True)
    ]
    joined = exp.Concat(expressions=[always, *parts]) if parts else always
    return exp.Substring(this=joined, start=exp.Literal.number(3))
