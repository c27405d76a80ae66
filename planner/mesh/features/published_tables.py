"""Finds the tables that an environment's readers see, and writes copies of their rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from planner.domain.errors import PlannerError, UnreadableError
from planner.mesh.project.opening import Project
from planner.mesh.state.deployed import Deployed, gateway_of
from planner.mesh.state.gateway import Gateway


@dataclass(frozen=True)
class Published:
    table: exp.Table
    types: Mapping[str, exp.DataType]
    gateway: Gateway


def dialect_of(project: Project, name: str) -> str:
    """The dialect of the model's SQL, and so of its contract's types."""
    model = project.context.models.get(project.key(name))
    return (model and model.dialect) or project.context.default_dialect or project.context.engine_of(None)


def published(project: Project, environment: str, name: str) -> Published:
    """A model as the environment holds it, whatever the project's files say; or any other table."""
    context, key = project.context, project.key(name)
    deployed = Deployed(project, environment, required=environment.lower() != "prod")
    info, model = deployed.infos.get(key), context.models.get(key)
    if info is None or info.is_external:
        if model and not model.kind.is_external:
            raise PlannerError(
                f"{name} has not been built in {environment}. Run `planner apply {environment}` first."
            )
        table = exp.to_table(key, dialect=context.default_dialect)
        gateway = gateway_of(project, model.gateway if model else None)
    elif found := deployed.published(key) or deployed.table(key):
        is_managed = deployed.record is not None and deployed.record.gateway_managed
        table, gateway = found, gateway_of(project, info.model_gateway if is_managed else None)
    else:
        raise PlannerError(f"{name} is an embedded model, which has no table. Make it a view.")
    try:
        return Published(table, gateway.types(table), gateway)
    except UnreadableError as error:
        raise PlannerError(
            f"{name} cannot be read in {environment}: {error}. Check that it exists."
        ) from None


def table_beside(project: Project, source: Published, schema: str, name: str) -> exp.Table:
    """A place for a table of the planner's, in the catalog of `source`. It is never a model's."""
    dialect = source.gateway.dialect
    table = normalize_identifiers(exp.table_(name, schema), dialect=dialect)
    table.set("catalog", exp.to_identifier(source.table.catalog) if source.table.catalog else None)
    taken = {
        (model.schema_name.lower(), model.view_name.lower()) for model in project.context.models.values()
    }
    if (schema.lower().partition("__")[0], name.lower()) in taken:
        raise PlannerError(f"{schema}.{name} is a model of the project. Pass another schema with --into.")
    return table


def replace_tables(source: Published, queries: Mapping[exp.Table, exp.Query]) -> None:
    """All or none of them, on an engine with transactions."""
    adapter = source.gateway.adapter
    for schema in {exp.Table(db=table.args["db"], catalog=table.args.get("catalog")) for table in queries}:
        adapter.create_schema(schema)
    with adapter.transaction():
        for table, query in queries.items():
            adapter.drop_table(table)
            adapter.ctas(table, query, exists=False)
