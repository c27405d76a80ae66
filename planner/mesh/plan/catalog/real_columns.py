"""Reads the columns of sources and of old tables from the warehouse's catalog, each once for a plan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Final

from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlmesh.core.snapshot import Snapshot

from planner.analysis.graph.project_version import Columns, Listing
from planner.analysis.sql import Slot, Table, same_type
from planner.domain.model import Kind, Model
from planner.mesh.project.context import PlannerContext
from planner.mesh.project.errors import tolerated
from planner.mesh.state.tables import stored

_NAMED: Final = 3


@dataclass(frozen=True)
class RealColumns(Listing):
    """With no warehouse, a source is taken to have the columns that either version declares for it."""

    context: PlannerContext
    old: Mapping[str, Snapshot]
    new: Mapping[str, Snapshot]
    _tables: dict[tuple[str, str | None], dict[str, exp.DataType]] = field(default_factory=dict)
    _sources: dict[str, Table | None] = field(default_factory=dict)

    def source(self, key: str) -> Table | None:
        if key not in self._sources:
            versions = [side[key] for side in (self.new, self.old) if key in side]
            is_source = all(s.is_external for s in versions) if versions else key in self._gateways
            slots = self._slots(key, versions) if is_source else None
            self._sources[key] = Table(key, slots) if slots else None
        return self._sources[key]

    def stored(self, key: str) -> Columns | None:
        snapshot = self.old.get(key)
        # A forward-only change that production has not taken yet never wrote to the table that it names.
        if self.context.is_offline or not snapshot or snapshot.is_paused_forward_only or not stored(snapshot):
            return None
        return {name.lower(): known_type(type_) for name, type_ in self.of_table(snapshot).items()}

    def of_table(self, snapshot: Snapshot) -> Mapping[str, exp.DataType]:
        return self._read(snapshot.table_name(), snapshot.model_gateway)

    def read_ahead(self, snapshots: Iterable[Snapshot]) -> None:
        """Read the columns of these tables side by side, on SQLMesh's `concurrent_tasks` threads."""
        if self.context.is_offline or (tasks := self.context.tasks_at_once) == 1:
            return
        tables = [snapshot for snapshot in snapshots if snapshot.is_materialized and snapshot.intervals]
        # Each thread opens a connection.
        if len(tables) > 2 * tasks:
            # One sign-in comes first. SQLMesh's own pool would go on trying after a refusal or Ctrl-C.
            self.of_table(tables[0])
            with self.context.snapshot_evaluator.concurrent_context(), ThreadPoolExecutor(tasks) as pool:
                list(pool.map(self.of_table, tables[1:]))

    def confirmed(self, model: Model) -> Model:
        """An external model with the catalog's columns in place of those declared.

        A NATURAL JOIN, or a star that the engine expands, also sees those that are not declared. A declared
        column that the catalog lacks has no type.
        """
        if model.kind is not Kind.EXTERNAL or (self.context.is_offline and model.columns):
            return model
        table = self.source(model.key)
        declared = {name.casefold(): (name, type_) for name, type_ in (model.columns or {}).items()}
        columns = {}
        for slot in (table.columns or {}).values() if table else ():
            name, type_ = declared.pop(slot.key.casefold(), (slot.key, None))
            is_true = type_ and slot.type and same_type(type_, slot.type, model.engine)
            columns[name] = type_ if is_true else slot.type
        columns |= dict.fromkeys(name for name, _ in declared.values())
        return replace(model, columns=columns or model.columns)

    def confirmed_before(self, model: Model) -> Model:
        """An old version of an external model. The catalog knows nothing of what the source had before.

        So a column counts as retyped if its declared type changed, and as added if only the new version
        declares it.
        """
        real, new = self.confirmed(model), self.new.get(model.key)
        if real is model or not (model.columns and real.columns and new):
            return real
        now = new.model.columns_to_types or {}
        was = {name: type_ for name, type_ in model.columns.items() if type_ and type_ != now.get(name)}
        kept = (name for name in real.columns if name in model.columns or name not in now)
        return replace(real, columns={name: was.get(name, real.columns[name]) for name in kept})

    @property
    def warnings(self) -> list[str]:
        """With no warehouse, what the plan takes on trust from declarations that only one version has."""
        if not self.context.is_offline:
            return []
        both = {**self.old, **self.new}
        sources = (both[key] for key in self.old.keys() ^ self.new.keys() if self._sources.get(key))
        if not (names := sorted(snapshot.node.name for snapshot in sources)):
            return []
        more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        return [
            f"Declaring a source, or removing its declaration, changes no data where the declared columns "
            f"are true. This plan assumes so for {', '.join(names[:_NAMED])}{more}. "
            "A plan with the warehouse checks them, and casts or rebuilds what a false one changes."
        ]

    def _slots(self, key: str, versions: list[Snapshot]) -> dict[str, Slot] | None:
        if self.context.is_offline:
            declared = next(filter(None, (s.model.columns_to_types for s in versions)), {})
            return {name: Slot(name, known_type(type_)) for name, type_ in declared.items()}
        # An external model need not name the gateway of those that read it.
        named = [s.model_gateway for s in versions if s.model_gateway]
        for gateway in dict.fromkeys([*named, *self._gateways.get(key, [None])]):
            if listed := self._read(key, gateway):
                dialect = self.context.snapshot_evaluator.get_adapter(gateway).dialect
                return {name: Slot(_resolved(name, dialect), known_type(t)) for name, t in listed.items()}
        return None

    @cached_property
    def _gateways(self) -> dict[str, list[str | None]]:
        """For each table that a model reads, the gateways of its readers."""
        found: dict[str, list[str | None]] = {}
        for snapshot in (*self.new.values(), *self.old.values()):
            for key in snapshot.node.depends_on or ():
                found.setdefault(key, []).append(snapshot.model_gateway)
        return found

    def _read(self, table: str, gateway: str | None) -> dict[str, exp.DataType]:
        """Empty if the table cannot be read."""
        if (table, gateway) not in self._tables:
            self._tables[table, gateway] = {}
            with tolerated(f"read the columns of {table}"):
                adapter = self.context.snapshot_evaluator.get_adapter(gateway)
                self._tables[table, gateway] = adapter.columns(exp.to_table(table))
        return self._tables[table, gateway]


def known_type(type_: exp.DataType) -> exp.DataType | None:
    return None if type_.this in (exp.DType.UNKNOWN, exp.DType.NULL) else type_


def _resolved(name: str, dialect: str) -> str:
    """As a query's names are normalized: in DuckDB, `Amount` is `amount`."""
    return normalize_identifiers(exp.to_identifier(name, quoted=True), dialect=dialect).name
