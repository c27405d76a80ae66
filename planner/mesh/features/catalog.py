"""Reads which columns the sources and the models' tables have now, and which they are declared to have."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlmesh.core.dialect import schema_

from planner.domain.catalog import Catalog, Shape
from planner.domain.errors import UnreadableError
from planner.domain.model import Kind, Model
from planner.mesh.project.opening import Project
from planner.mesh.state.deployed import Deployed, gateway_of
from planner.mesh.state.gateway import Gateway


@dataclass
class LiveCatalog:
    """A live catalog holds the columns that the warehouse reports for some tables."""

    shapes: dict[str, Shape] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why, for each table that may well exist."""
    warnings: list[str] = field(default_factory=list)
    _listings: dict[tuple[int, str, str], Collection[str]] = field(default_factory=dict)

    def add(
        self, key: str, name: str, gateway: Gateway, table: exp.Table, revision: str | None = None
    ) -> None:
        try:
            columns = _spelled(gateway.types(table), gateway.dialect)
        except UnreadableError as error:
            if not self.lacks(gateway, table):
                self.unreadable[key] = str(error)
                self.warnings.append(f"{name} could not be read: {error}.")
                return
            columns = None
        self.shapes[key] = Shape(name, gateway.dialect, columns, revision)

    def lacks(self, gateway: Gateway, table: exp.Table) -> bool:
        """Only if its schema can be listed, so that a lost connection never passes for a dropped table."""
        place = (id(gateway.adapter), table.catalog, table.db)
        if place not in self._listings:
            with suppress(Exception):
                found = gateway.adapter.get_data_objects(schema_(table.args["db"], table.args.get("catalog")))
                self._listings[place] = {each.name.casefold() for each in found}
        return place in self._listings and table.name.casefold() not in self._listings[place]


def live_catalog(deployed: Deployed, keys: Iterable[str] | None = None) -> LiveCatalog:
    """The catalog of the environment's sources and models. A view only has to exist."""
    live = LiveCatalog()
    for key in sorted(deployed.names if keys is None else keys):
        if (table := deployed.table(key)) is None:
            continue
        name, gateway = deployed.names[key], deployed.gateway(key)
        if key in deployed.sources:
            live.add(key, name, gateway, table)
            continue
        revision, view = deployed.snapshots[key].identifier, deployed.published(key)
        is_view = deployed.kind(key) is Kind.VIEW
        # A dev environment makes a table only once it has something to put into it.
        if not is_view and deployed.name != "prod" and not deployed.held(key):
            continue
        if (view and live.lacks(gateway, view)) or (is_view and live.lacks(gateway, table)):
            live.shapes[key] = Shape(name, gateway.dialect, None, revision)
        elif is_view:
            live.shapes[key] = Shape(name, gateway.dialect, {}, revision)
        else:
            live.add(key, name, gateway, table, revision)
    return live


def live_sources(project: Project, models: Mapping[str, Model]) -> LiveCatalog:
    """The catalog of the external models that the project's files declare."""
    live = LiveCatalog()
    for key, node in sorted(project.context.models.items()):
        if node.kind.is_external:
            live.add(key, models[key].name, gateway_of(project, node.gateway), exp.to_table(key))
    return live


def declared_catalog(models: Mapping[str, Model], live: Catalog) -> Catalog:
    """What the external models say of the tables in `live`. One that lists no columns agrees with any."""
    found = {}
    for key, shape in live.items():
        if key in models and models[key].kind is Kind.EXTERNAL:
            types = {
                name: type_ or exp.DataType.build("unknown")
                for name, type_ in (models[key].columns or {}).items()
            }
            found[key] = Shape(
                shape.name, shape.dialect, _spelled(types, shape.dialect) or shape.columns or {}
            )
    return found


def _spelled(types: Mapping[str, exp.DataType], dialect: str) -> dict[str, str]:
    """Names as a query resolves them: in DuckDB, `Amount` is `amount`."""
    return {
        normalize_identifiers(exp.to_identifier(name, quoted=True), dialect=dialect).name: type_.sql(dialect)
        for name, type_ in types.items()
    }
