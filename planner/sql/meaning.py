"""What a query means: its columns and its row set, each with a fingerprint and its inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp


@dataclass(frozen=True)
class Slot:
    """One column of a stored table. Equal keys mean the same column, whatever it is called."""

    key: str
    type: exp.DataType | None = None
    not_null: bool = False
    iso_date: bool = False


@dataclass(frozen=True)
class Table:
    key: str
    columns: Mapping[str, Slot] | None = None


class Input(NamedTuple):
    table: str
    column: str | None


class Clause(StrEnum):
    SOURCE = "source"
    JOIN = "join"
    FILTER = "filter"
    GROUPING = "grouping"
    HAVING = "having"
    DISTINCT = "distinct"
    QUALIFY = "qualify"
    SET_OPERATION = "set_operation"
    LIMIT = "limit"
    UNNEST = "unnest"
    OTHER = "other"


@dataclass(frozen=True)
class Column:
    name: str
    fingerprint: str
    shape: str
    inputs: frozenset[Input]
    volatile: str | None
    type: exp.DataType | None


@dataclass(frozen=True)
class Rows:
    fingerprint: str
    inputs: frozenset[Input]
    volatile: str | None
    clauses: Mapping[Clause, frozenset[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Meaning:
    columns: tuple[Column, ...] | None
    rows: Rows
    obstacle: str | None = None
    unresolved: frozenset[str] = frozenset()

    def column(self, name: str) -> Column:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in reversed(self.columns or ())}


Source = Table | Meaning
Catalog = Callable[[str], Source | None]


def table_key(table: exp.Table) -> str:
    return ".".join('"' + part.name.replace('"', '""') + '"' for part in table.parts)
