"""Tells whether a query that a user wrote does nothing but read."""

from __future__ import annotations

from typing import Final, TypeGuard

from sqlglot import exp

_WRITING: Final = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.NextValueFor)


def only_reads(tree: exp.Expr | None) -> TypeGuard[exp.Query]:
    return isinstance(tree, exp.Query) and not tree.find(*_WRITING)
