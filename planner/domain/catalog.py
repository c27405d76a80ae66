"""The tables and columns that a warehouse has at one moment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from sqlglot import exp
from sqlglot.errors import SqlglotError


@dataclass(frozen=True)
class Shape:
    name: str
    dialect: str
    columns: Mapping[str, str] | None
    """Each with its type, in order. None if the table does not exist."""
    revision: str | None = None
    """Which version of a model the table is; None for a source."""

    @property
    def types(self) -> dict[str, exp.DataType]:
        return {name: parsed_type(text, self.dialect) for name, text in (self.columns or {}).items()}


Catalog = Mapping[str, Shape]
"""By the tables' keys. A table that was not looked at, or could not be read, has no entry."""


class Change(StrEnum):
    """How a table or column differs between two moments. The values appear in JSON, so they never change."""

    TABLE_DROPPED = "table_dropped"
    COLUMN_DROPPED = "column_dropped"
    TYPE_CHANGED = "type_changed"
    COLUMN_ADDED = "column_added"
    TABLE_ADDED = "table_added"

    @property
    def is_addition(self) -> bool:
        return self in (Change.COLUMN_ADDED, Change.TABLE_ADDED)


@cache
def parsed_type(text: str, dialect: str) -> exp.DataType:
    """Shared between callers: copy it before putting it into a tree."""
    try:
        return exp.DataType.build(text, dialect=dialect or None, udt=True)
    except SqlglotError:
        return exp.DataType(this=exp.DType.USERDEFINED, kind=text)
