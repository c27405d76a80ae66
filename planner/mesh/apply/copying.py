"""Fills a new table from the old one, inside the engine."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.macros import RuntimeStage
from sqlmesh.core.snapshot import DeployabilityIndex, Snapshot, SnapshotEvaluator
from sqlmesh.utils.date import TimeLike

from planner.analysis.backfill.recipe import Projection, columns_used
from planner.analysis.changes.statement_effects import StatementEffect
from planner.analysis.changes.statements import exports_of, statement_effect
from planner.analysis.sql import Meaning, same_column_type
from planner.analysis.sql.answers import OLD_TABLE, Answer
from planner.domain.errors import PlannerError
from planner.domain.model import Model
from planner.domain.times import Times
from planner.engines.aliases import unhidden
from planner.engines.bigquery import is_no_clone
from planner.engines.profiles import ENGINES
from planner.mesh.compat import private
from planner.mesh.convert.rendering import with_statements
from planner.mesh.plan.probing import runnable
from planner.mesh.project.errors import lost_connection
from planner.mesh.state.batches import batches, during, writes
from planner.mesh.state.stored_table import StoredTable
from planner.mesh.state.tables import with_parents

logger = logging.getLogger(__name__)


class FaultyModelError(PlannerError):
    """The engine rejects the model itself, so computing it would fail too."""


@dataclass(frozen=True)
class Copier:
    """A copier fills new tables from old ones. Each step replaces what it writes, so it can be repeated."""

    evaluator: SnapshotEvaluator
    snapshots: dict[str, Snapshot]
    index: DeployabilityIndex
    execution_time: TimeLike | None
    answer: Answer | None = None
    """The query over the old table that gives the new rows, where those are not just the old ones."""

    def check(self, old: Snapshot, projection: Projection, assumed: Meaning | None) -> None:
        """A formula is right only over the types that it was derived for. An old table can have others."""
        used = columns_used(projection, self.answer.rows if self.answer else None)
        if not used or assumed is None:
            return
        adapter = self.evaluator.get_adapter(old.model_gateway)
        real = adapter.columns(old.table_name())
        for name in sorted(used & assumed.by_name.keys()):
            expected = assumed.column(name).type
            if expected and name in real and not same_column_type(real[name], expected, adapter.dialect):
                found, wanted = (type_.sql(adapter.dialect) for type_ in (real[name], expected))
                raise PlannerError(f"its column {name} is stored as {found}, where the model gives {wanted}.")

    def copy(self, snapshot: Snapshot, old: Snapshot, projection: Projection, times: Times) -> None:
        adapter, model = self.evaluator.get_adapter(snapshot.model_gateway), snapshot.model
        is_new = not adapter.table_exists(snapshot.table_name())
        can_clone = is_new and ENGINES[adapter.dialect].clones and self.answer is None
        if can_clone and _clone(adapter, snapshot, old, projection, times):
            return
        query = self.rows(snapshot, old, projection, times)
        if is_new:
            self._create(adapter, snapshot, times)
        if model.time_column:
            overwrite_intervals(adapter, snapshot, query, times, is_empty=is_new)
        else:
            private.replace_table(adapter, snapshot, query, **self._arguments(adapter, snapshot, times))

    def check_rows(self, snapshot: Snapshot, old: Snapshot, times: Times) -> None:
        """Raise unless the copy has as many rows as the old table, or its answer, in each interval."""
        adapter = self.evaluator.get_adapter(snapshot.model_gateway)
        table = StoredTable.of(adapter, snapshot)
        if self.answer is None:
            had, has = StoredTable.of(adapter, old).counts_beside(table, times)
        elif table.axis:
            had, has = table.counts_beside(table, times, self.rows(snapshot, old, self.answer.columns, times))
        else:
            return
        if had != has:
            raise PlannerError(
                f"the old table has {sum(had.values()):,} rows there, and the copy {sum(has.values()):,}."
            )

    def export(self, snapshot: Snapshot, model: Model, times: Times) -> None:
        """Run the model's exports for each copied batch, as SQLMesh does for those that it computes.

        A table that SQLMesh builds in one go has had its statements with the copy.
        """
        if not exports_of(model) or not (model.time_column or model.batch_size):
            return
        adapter, needed = (
            self.evaluator.get_adapter(snapshot.model_gateway),
            (StatementEffect.SETUP, StatementEffect.EXPORT),
        )
        exporter = with_statements(
            snapshot.model, model.logic.statements, lambda s: statement_effect(s, model) in needed
        )
        arguments = {**self._arguments(adapter, snapshot, times), "runtime_stage": RuntimeStage.EVALUATING}
        pre, post = exporter.render_pre_statements, exporter.render_post_statements
        for start, end in batches(snapshot.node, times):
            arguments |= {"start": start, "end": end}
            for render, inside in ((pre, False), (pre, True), (post, True), (post, False)):
                adapter.execute(render(**arguments, inside_transaction=inside))

    def rows(self, snapshot: Snapshot, old: Snapshot, projection: Projection, times: Times) -> exp.Select:
        source: exp.Expr = exp.to_table(old.table_name())
        if self.answer:
            tables = {**self.snapshots, OLD_TABLE: old}
            rows = runnable(self.answer.rows, tables, self.index, times, snapshot.model.dialect)
            source = rows.subquery("answer", copy=False)
        columns = (exp.alias_(value, name, quoted=True) for name, value in projection.items())
        engine = self.evaluator.get_adapter(snapshot.model_gateway).dialect
        return unhidden(engine, exp.select(*columns).from_(source))

    def _create(self, adapter: EngineAdapter, snapshot: Snapshot, times: Times) -> None:
        """As SQLMesh does before a first batch. It also tries the new query on no rows."""
        model = snapshot.model
        try:
            if model.time_column or snapshot.is_scd_type_2 or model.columns_to_types_:
                self.evaluator.create_snapshot(
                    snapshot, with_parents(snapshot, self.snapshots), self.index, set(), set()
                )
            elif model.is_sql:
                adapter.fetchall(model.ctas_query(**self._arguments(adapter, snapshot, times)))
        except Exception as error:
            if lost_connection(error):
                raise
            raise FaultyModelError(f"{model.name} failed: {str(error).strip()}") from error

    def _arguments(self, adapter: EngineAdapter, snapshot: Snapshot, times: Times) -> dict[str, Any]:
        return {
            "start": times.start,
            "end": times.end,
            "execution_time": self.execution_time,
            "engine_adapter": adapter,
            "snapshots": with_parents(snapshot, self.snapshots),
            "deployability_index": self.index,
            "runtime_stage": RuntimeStage.CREATING,
        }


def overwrite_intervals(
    adapter: EngineAdapter, snapshot: Snapshot, rows: exp.Query, times: Times, *, is_empty: bool = False
) -> None:
    """Replace these intervals of a time-range table with the rows that belong to them."""
    model, types = snapshot.model, adapter.columns(snapshot.table_name())
    for part in writes(adapter.dialect, model, types, times):
        within = during(model, types, part)
        if is_empty:
            columns = (exp.column(name, quoted=True) for name in types)
            chosen = exp.select(*columns).from_(rows.subquery("_subquery")).where(within)
            adapter.insert_append(snapshot.table_name(), chosen, target_columns_to_types=types)
        else:
            private.overwrite_where(adapter, snapshot, rows.copy(), types, within)


def _clone(
    adapter: EngineAdapter, snapshot: Snapshot, old: Snapshot, projection: Projection, times: Times
) -> bool:
    """Clone the old table and alter it, where that is all it takes."""
    model, table = snapshot.model, snapshot.table_name()
    sources = {value.name: name for name, value in projection.items() if isinstance(value, exp.Column)}
    old_columns = list(adapter.columns(old.table_name()))
    if len(sources) < len(projection) or list(sources) != [name for name in old_columns if name in sources]:
        return False
    if any(name in old_columns for source, name in sources.items() if name != source):
        return False
    # A clone keeps the old table's comments and properties, and runs no statement or grant.
    comments = {
        sources.get(name): text
        for name, text in (old.model.column_descriptions or {}).items()
        if name in sources
    }
    if (model.description, model.column_descriptions or {}) != (old.model.description, comments):
        return False
    if model.pre_statements or model.post_statements or model.grants:
        return False
    if model.physical_properties and list(sources.values()) != old_columns:
        # A property can name a column in text, which ALTER would not follow.
        return False

    actions: list[exp.Expr] = [
        exp.Drop(this=exp.column(name, quoted=True), kind="COLUMN")
        for name in old_columns
        if name not in sources
    ]
    actions += [
        exp.RenameColumn(this=exp.column(source, quoted=True), to=exp.column(name, quoted=True))
        for source, name in sources.items()
        if name != source
    ]
    # Under another name until it is whole: a table that exists is taken to have the right columns.
    draft = exp.to_table(table)
    draft.this.set("this", f"{draft.name}__clone")
    try:
        adapter.drop_table(draft)
        # BigQuery allows three clones or snapshots in a chain. Two are left for previews and backups.
        source = exp.to_table(old.table_name())
        if adapter.dialect == "bigquery" and not adapter.fetchall(
            is_no_clone(source), quote_identifiers=True
        ):
            return False
        adapter.clone_table(
            draft,
            old.table_name(),
            table_format=model.table_format,
            rendered_physical_properties=model.render_physical_properties(engine_adapter=adapter),
        )
        for action in actions:
            adapter.execute(exp.Alter(this=draft.copy(), kind="TABLE", actions=[action]))
        if model.time_column:
            adapter.delete_from(draft, exp.not_(during(model, adapter.columns(draft), times)))
        adapter.rename_table(draft, table)
    except Exception:
        # Some table formats cannot drop or rename a column. A copy always works.
        logger.info("Could not clone %s", old.table_name(), exc_info=True)
        adapter.drop_table(draft)
        return False
    return True
