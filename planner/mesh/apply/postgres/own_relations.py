"""Tells the tables and views that SQLMesh makes from other people's."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple

from sqlglot import exp
from sqlmesh.core.environment import Environment
from sqlmesh.core.state_sync import StateReader

_VERSIONED: Final = re.compile(r"__(\d+|[0-9a-f]{32})(__dev)?$")


class PostgresRelation(NamedTuple):
    """A table or a view in the connection's own database."""

    schema: str
    name: str

    @classmethod
    def of(cls, name: str | exp.Table) -> PostgresRelation:
        table = exp.to_table(name)
        return cls(table.db, table.name)

    def __str__(self) -> str:
        return ".".join(filter(None, self))

    @property
    def sql(self) -> str:
        return exp.table_(self.name, self.schema or None, quoted=True).sql("postgres")


@dataclass(frozen=True)
class OwnRelations:
    """The relations that SQLMesh made. Other environments are read only for a name that `planned` lacks."""

    state: StateReader
    planned: Environment

    def __contains__(self, relation: PostgresRelation) -> bool:
        return self.is_version(relation) or relation in self._planned or relation in self._stored

    def is_version(self, relation: PostgresRelation) -> bool:
        """Whether it is named as SQLMesh names the table of one version of a model."""
        return relation.schema in self._physical_schemas and bool(_VERSIONED.search(relation.name))

    def is_virtual(self, relation: PostgresRelation) -> bool:
        """Whether it is a view of the virtual layer, which selects all columns of one table."""
        return self._planned.get(relation) or self._stored.get(relation, False)

    @cached_property
    def _physical_schemas(self) -> set[str]:
        return {info.physical_schema for info in self.planned.snapshots}

    @cached_property
    def _planned(self) -> dict[PostgresRelation, bool]:
        return _relations([self.planned])

    @cached_property
    def _stored(self) -> dict[PostgresRelation, bool]:
        return _relations(self.state.get_environments())


def _relations(environments: Iterable[Environment]) -> dict[PostgresRelation, bool]:
    """Each of their tables and views, and whether it belongs to the virtual layer."""
    found: dict[PostgresRelation, bool] = {}
    for environment in environments:
        for info in (*(environment.previous_finalized_snapshots or ()), *environment.snapshots):
            if info.is_model and not info.is_symbolic:
                view = info.qualified_view_name.table_for_environment(environment.naming_info, "postgres")
                # With no virtual layer the two have one name, and the table's entry stands.
                found |= {PostgresRelation.of(view): True, PostgresRelation.of(info.table_name()): False}
    return found
