"""Runs each changed query on zero rows, in a schema that nothing else reads and that is dropped after.

SQLMesh's state never hears of it. Its own `empty_backfill` is no such run: it records intervals as done.
"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, field

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.macros import RuntimeStage
from sqlmesh.core.snapshot import Snapshot

from planner.mesh.convert.models import unit_of
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.project.errors import message_of
from planner.mesh.state.tables import named_in_query


@dataclass
class Rehearsal:
    """The outcome of running a plan's queries on zero rows, by the names of the models."""

    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """The engine's message for each."""
    untried: dict[str, str] = field(default_factory=dict)
    """The reason for each."""


def rehearse(proposal: ProposedPlan, schema: str) -> Rehearsal:
    """Python models and statements are not run, since they can write anywhere."""
    with ExitStack() as cleanup:
        stage = _EmptyRun(proposal, schema, cleanup)
        for snapshot in proposal.analysis.order:
            if snapshot.name in proposal.analysis.backfill.recipes and snapshot.is_model:
                stage.visit(snapshot)
        return stage.result


class _EmptyRun:
    def __init__(self, proposal: ProposedPlan, schema: str, cleanup: ExitStack) -> None:
        self._proposal, self._schema, self._cleanup = proposal, schema, cleanup
        self._context, self._snapshots = proposal.analysis.project.context, proposal.analysis.snapshots
        self._schemas: set[tuple[EngineAdapter, str]] = set()
        self._stand_ins: dict[str, exp.Table] = {}
        """The empty table that takes the place of each changed model."""
        self._absent: set[str] = set()
        self.result = Rehearsal()

    def visit(self, snapshot: Snapshot) -> None:
        model, name = snapshot.model, snapshot.node.name
        if snapshot.is_external:
            return
        adapter = self._context.snapshot_evaluator.get_adapter(snapshot.model_gateway)
        table, upstream = self._table(snapshot, adapter), named_in_query(snapshot, self._snapshots)
        if absent := sorted(self._snapshots[key].node.name for key in self._absent & upstream.keys()):
            self.result.untried[name] = f"it reads {absent[0]}, whose query did not run"
            self._absent.add(snapshot.name)
            return
        # As in SQLMesh, a table has the model's types if all are known, and otherwise those of its query.
        is_typed = model.annotated and (snapshot.is_materialized or not model.is_sql)
        has_table = False
        try:
            if is_typed:
                adapter.create_table(table, model.columns_to_types_or_raise)
                has_table = True
            if model.is_sql:
                self._run(snapshot, upstream, table, adapter, has_table)
                has_table = True
                self.result.passed.append(name)
            elif not model.is_seed:
                self.result.untried[name] = "it is a Python model"
        except Exception as error:
            project_wide = self._proposal.analysis.diff.environment_statements
            if model.pre_statements or any(statements.before_all for statements in project_wide):
                self.result.untried[name] = "its query fails without the statements that run before it"
            else:
                # The later paragraphs quote the rewritten query, which the user never wrote.
                self.result.failed[name] = message_of(error).partition("\n\n")[0]
        if not has_table:
            self._absent.add(snapshot.name)
        elif not snapshot.is_embedded:
            self._stand_ins[snapshot.name] = table

    def _run(
        self,
        snapshot: Snapshot,
        upstream: dict[str, Snapshot],
        table: exp.Table,
        adapter: EngineAdapter,
        has_table: bool,
    ) -> None:
        model, start = snapshot.model, self._proposal.analysis.first_moment(snapshot)
        tables = {key: self._stand_ins[key] for key in upstream if key in self._stand_ins}
        tables[snapshot.name] = table
        query = model.ctas_query(
            start=start,
            end=unit_of(snapshot.node).after(start),
            execution_time=self._proposal.plan.execution_time,
            snapshots=upstream,
            table_mapping={key: each.sql(model.dialect) for key, each in tables.items()},
            engine_adapter=adapter,
            runtime_stage=RuntimeStage.EVALUATING,
            snapshot=snapshot,
        )
        with adapter.session(model.render_session_properties()):
            if has_table:
                adapter.insert_append(table, query, target_columns_to_types=model.columns_to_types)
            else:
                adapter.ctas(table, query)

    def _table(self, snapshot: Snapshot, adapter: EngineAdapter) -> exp.Table:
        catalog = snapshot.model.catalog or ""
        if (adapter, catalog) not in self._schemas:
            self._schemas.add((adapter, catalog))
            schema = exp.Table(
                db=exp.to_identifier(self._schema, quoted=True),
                catalog=exp.to_identifier(catalog or None, quoted=True),
            )
            # A run that was killed leaves its schema behind.
            adapter.drop_schema(schema, cascade=True)
            adapter.create_schema(schema)
            self._cleanup.callback(adapter.drop_schema, schema, cascade=True)
        name = f"{snapshot.model.view_name[:40]}__{snapshot.identifier}"
        return exp.table_(name, db=self._schema, catalog=catalog or None, quoted=True)
