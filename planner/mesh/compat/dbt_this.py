"""Keeps SQLMesh's optimizer from misreading the usual filter of an incremental dbt model.

The optimizer knows no columns of `{{ this }}`, so in `day > (SELECT MAX(day) FROM {{ this }})` it takes both
for the outer query's. That filter fails, and `id NOT IN (SELECT id FROM {{ this }})` silently adds no row.
"""

from __future__ import annotations

from contextlib import AbstractContextManager

from sqlglot import exp
from sqlmesh.core.console import get_console
from sqlmesh.core.renderer import QueryRenderer

from planner.analysis.sql import table_key
from planner.mesh.compat.patching import patched
from planner.mesh.compat.private import is_dbt


def own_columns_bound() -> AbstractContextManager[None]:
    optimize = QueryRenderer._optimize_query

    def bound_first(self: QueryRenderer, query: exp.Query, all_deps: set[str]) -> exp.Query:
        model = self._model
        if model and model.fqn in all_deps and is_dbt(model):  # type: ignore[arg-type]
            query = query.copy()
            if (names := _bind(query, model.fqn)) and not self.schema.empty:
                get_console().log_warning(
                    f"{model.name} reads {names[0]} from {{{{ this }}}} with no alias, which SQLMesh's own "
                    f"commands can misread. For them, write t.{names[0]} and FROM {{{{ this }}}} AS t."
                )
        return optimize(self, query, all_deps)

    return patched(QueryRenderer, "_optimize_query", bound_first)


def _bind(query: exp.Query, key: str) -> list[str]:
    """Qualifies the model's own columns in each SELECT that reads just its table. Returns their names."""
    own, bound = set(query.named_selects), []
    for select in query.find_all(exp.Select):
        source = select.args["from_"].this if select.args.get("from_") else None
        if not isinstance(source, exp.Table) or table_key(source) != key or select.args.get("joins"):
            continue
        for part in filter(None, (*select.selects, select.args.get("where"))):
            for column in part.find_all(exp.Column):
                if not column.table and column.parent_select is select and {column.name, "*"} & own:
                    column.set("table", exp.to_identifier(source.alias_or_name, quoted=True))
                    bound.append(column.name)
    return bound
