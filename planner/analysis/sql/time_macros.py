"""Keeps time macros such as `@start_ds` as placeholders, and writes SQL back out for people to read."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Final

from sqlglot import ErrorLevel, exp
from sqlglot.tokens import Tokenizer

TEMPLATE: Final = "PLANNER_TEMPLATE"

_NAME: Final = re.compile(r"(start|end|execution)_(ds|ts|tstz|epoch|millis|hour|text)")
_PLAIN: Final = re.compile(r"[a-z_][a-z0-9_]*|[A-Z_][A-Z0-9_]*")
_RESERVED: Final = frozenset(
    {"SELECT", "FROM", "WHERE", "GROUP", "ORDER", "TABLE", "END", "CASE", "JOIN", "LIMIT", "NULL", "TO"}
) | {word for word in Tokenizer.KEYWORDS if word in {"AND", "OR", "NOT", "ON", "AS", "IN", "IS", "ALL"}}


def placeholder(name: str) -> exp.Expr:
    """What stands where SQLMesh would put the literal for `name`, such as `start_ds`."""
    return exp.Placeholder(this=name)


def template(text: str, names: Iterable[str]) -> exp.Expr:
    """A string literal that has the named times somewhere inside it."""
    return exp.Anonymous(this=TEMPLATE, expressions=[exp.Literal.string(text), *map(placeholder, names)])


def parts(name: str) -> tuple[str, str] | None:
    """`start_ds` as ("start", "ds"); None for a placeholder that is no time."""
    match = _NAME.fullmatch(name)
    return (match[1], match[2]) if match else None


def display(expression: exp.Expr, dialect: str) -> str:
    """One line of SQL as its author would have typed it. It is for reading, never for running."""
    shown = expression.transform(_as_typed)
    # sqlglot cannot write all that it parses for every dialect. Its own dialect has the most.
    for spelling in (dialect or None, None):
        with suppress(Exception):
            return shown.sql(dialect=spelling, comments=False, unsupported_level=ErrorLevel.IGNORE)
    return "..."


def _as_typed(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.Identifier):
        if _PLAIN.fullmatch(node.name) and node.name.upper() not in _RESERVED:
            node.set("quoted", False)
        return node
    if isinstance(node, exp.Anonymous) and node.name.upper() == TEMPLATE and node.expressions:
        text: exp.Expr = node.expressions[0]
        return text
    macro = _macro(node)
    return exp.var(f"@{macro}") if macro else node


def _macro(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Placeholder):
        return node.name if parts(node.name) else None
    if not isinstance(node, exp.Cast | exp.DateStrToDate | exp.TimeStrToTime):
        return None
    if not isinstance(node.this, exp.Placeholder) or not (time := parts(node.this.name)):
        return None
    edge, form = time
    to_date = isinstance(node, exp.DateStrToDate) or (isinstance(node, exp.Cast) and node.to.is_type("date"))
    if form == "ds" and to_date:
        return f"{edge}_date"
    return {"tstz": f"{edge}_dt", "ts": f"{edge}_dtntz"}.get(form) if not to_date else None
