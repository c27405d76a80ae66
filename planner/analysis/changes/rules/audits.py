"""The rules that explain edits to a model's audits and to standalone audits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from planner.analysis.changes.edit import Edit
from planner.analysis.changes.locate import file_of, sql_file
from planner.analysis.changes.rules.rule import Example, Remark, rule
from planner.analysis.changes.rules.wording import one_line
from planner.domain.model import Audit, Kind
from planner.domain.verdicts import Category


def _orders(audits: str) -> str:
    return f"MODEL (name shop.orders, kind FULL, audits ({audits}));\nSELECT id, qty FROM raw.orders"


_NOT_NULL = "not_null(columns := (id))"
_BOTH = f"{_NOT_NULL}, unique_values(columns := (id))"
_STANDALONE = "AUDIT (name no_empty_orders, standalone true);\nSELECT id FROM raw.orders WHERE qty = 0"


@rule("audit-added", Category.METADATA, Example(_orders(_NOT_NULL), _orders(_BOTH)))
def audit_added(edit: Edit) -> Iterator[Remark]:
    """The model has a new audit, or there is a new standalone audit.

    It runs on the data that is already stored, and nothing is rebuilt for it.
    """
    if edit.old is None and edit.new and edit.new.kind is Kind.AUDIT:
        yield Remark("The standalone audit is new.", file_of(edit.new).start(), new=one_line(edit.new.source))
    for was, now in _pairs(edit):
        if now and not was:
            yield Remark(f"The audit {now.name} was added.", _line(edit, now), new=_call(now))


@rule("audit-removed", Category.METADATA, Example(_orders(_BOTH), _orders(_NOT_NULL)))
def audit_removed(edit: Edit) -> Iterator[Remark]:
    """An audit no longer runs.

    No data changes, but what the audit checked can now reach production unchecked.
    """
    if edit.new is None and edit.old and edit.old.kind is Kind.AUDIT:
        yield Remark("The standalone audit was removed.", old=one_line(edit.old.source))
    for was, now in _pairs(edit):
        if was and not now:
            yield Remark(
                f"The audit {was.name} was removed.", file_of(edit.new).setting("audits"), _call(was)
            )


@rule(
    "audit-changed",
    Category.METADATA,
    Example(_orders(_NOT_NULL), _orders("not_null(columns := (id, qty))")),
    Example(_STANDALONE, _STANDALONE.replace("= 0", "<= 0"), "audits/no_empty_orders.sql"),
)
def audit_changed(edit: Edit) -> Iterator[Remark]:
    """An audit has other arguments or another query, or it starts or stops blocking.

    It runs again on the data that is already stored, on every attempt, and nothing is rebuilt for it.
    """
    old, new = edit.old, edit.new
    if old and new and new.kind is Kind.AUDIT and old.source != new.source:
        message = "The query of the standalone audit changed."
        yield Remark(message, file_of(new).body(), one_line(old.source), one_line(new.source))
    for was, now in _pairs(edit):
        if not (was and now and new):
            continue
        if was.arguments != now.arguments:
            message = f"The arguments of the audit {now.name} changed."
            yield Remark(message, _line(edit, now), _call(was), _call(now))
        if was.blocking != now.blocking:
            message = f"The audit {now.name} is {'now' if now.blocking else 'no longer'} blocking."
            yield Remark(message, _line(edit, now))
        if was.definition != now.definition:
            line = sql_file(now.text, new.dialect, now.name).body() if now.path else None
            texts = one_line(was.definition), one_line(now.definition)
            path = now.path if line else None
            yield Remark(
                f"The query of the audit {now.name} changed.", line or _line(edit, now), *texts, path=path
            )


def _pairs(edit: Edit) -> Iterator[tuple[Audit | None, Audit | None]]:
    """The audits that differ, matched by name. A model can list one audit several times."""
    if edit.old is None or edit.new is None:
        return
    # A stored version has no path, and moving an audit to another file changes nothing.
    olds, news = ({replace(a, path=None): a for a in model.audits} for model in (edit.old, edit.new))
    by_name: dict[str, tuple[list[Audit], list[Audit]]] = {}
    for side, (own, others) in enumerate(((olds, news), (news, olds))):
        for key, audit in own.items():
            if key not in others:
                by_name.setdefault(audit.name, ([], []))[side].append(audit)
    for gone, come in by_name.values():
        yield from zip_longest(gone, come)


def _call(audit: Audit) -> str:
    return one_line(f"{audit.name}({audit.arguments})") if audit.arguments else audit.name


def _line(edit: Edit, audit: Audit) -> int | None:
    return file_of(edit.new).audit(audit.name, audit.arguments)
