"""Checks the intervals that an environment's queries never ran for, by running them."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Final

from sqlglot.errors import SqlglotError
from sqlmesh.core.selector import NativeSelector
from sqlmesh.core.snapshot import Snapshot, start_date
from sqlmesh.utils import UniqueKeyDict
from sqlmesh.utils.date import to_timestamp

from planner.analysis.changes.statements import has_side_effects
from planner.analysis.graph import ProjectVersion
from planner.analysis.sql import batch_dependence
from planner.documents.intervals import spans
from planner.documents.verification import VerifiedModel
from planner.domain.errors import PlannerError
from planner.domain.model import Kind, Model
from planner.domain.phrases import did_you_mean
from planner.domain.records import Provenance
from planner.domain.times import NEVER, Times, Unit
from planner.engines.profiles import ENGINES
from planner.mesh.convert.models import kind_of
from planner.mesh.features.verification_scratch import Recomputer
from planner.mesh.plan.batch_edges import rendered_for, safe_run
from planner.mesh.plan.no_virtual_layer import fits_since
from planner.mesh.project.clock import moment_of
from planner.mesh.project.errors import message_of
from planner.mesh.state.deployed import Deployed
from planner.mesh.state.self_test import SelfTest
from planner.mesh.state.tables import borrows_table, is_computed, snapshot_key, stored, table_id, upstream
from planner.store.provenance import Store

logger = logging.getLogger(__name__)

_ALWAYS_LOADED: Final = (Kind.SEED, Kind.MATERIALIZED_VIEW)


class Verification:
    """A verification recomputes copied and reused intervals, with the code in SQLMesh's state."""

    def __init__(self, deployed: Deployed, records: Store, execution_time: str | None) -> None:
        self._deployed, self._project, self._records = deployed, deployed.project, records
        self._snapshots = {key: snapshot for key, snapshot in deployed.snapshots.items() if snapshot.is_model}
        self._side = ProjectVersion(deployed.models)
        self._scratch = Recomputer(
            self._project.context.snapshot_evaluator,
            self._snapshots,
            deployed.index,
            f"{self._project.records_schema}_scratch",
            moment_of(execution_time),
        )

    def run(self, selectors: Sequence[str], sample: int | None, side_effects: bool) -> list[VerifiedModel]:
        """With no `sample`, every interval is checked."""
        results = []
        for key in sorted(self._selected(selectors)):
            snapshot = self._snapshots[key]
            kind = kind_of(snapshot.node)
            if kind.has_table and kind not in _ALWAYS_LOADED and any(times := self._never_run(snapshot)):
                results.append(self._verify(self._side.models[key], *times, sample, side_effects))
        return results

    def _never_run(self, snapshot: Snapshot) -> tuple[Times, Times]:
        """The intervals that were copied into its table, and those that it took over with the table."""
        provenance = self._records.provenance.get(table_id(snapshot), Provenance())
        # Rows that were kept are known to differ from what the query gives today.
        holds = stored(snapshot) - provenance.kept
        if not borrows_table(snapshot):
            return provenance.carried & holds, NEVER
        # SQLMesh keeps no record of what a table held when it let a new snapshot have it.
        is_recorded = provenance.reused and snapshot_key(snapshot) in self._records.verified_reuse
        return provenance.carried & holds, provenance.reused & holds if is_recorded else holds

    def _verify(
        self, model: Model, copied: Times, reused: Times, sample: int | None, side_effects: bool
    ) -> VerifiedModel:
        is_by_time, candidates = model.kind is Kind.TIME_RANGE, copied | reused
        skipped = VerifiedModel(
            name=model.name,
            status="skipped",
            origin="carried" if copied else "reused",
            unit=model.unit.value if is_by_time else "run",
            candidate_count=candidates.count(model.unit) if is_by_time else 1,
        )
        if obstacle := self._obstacle(model, side_effects):
            return skipped.model_copy(update={"reason": obstacle})
        if model.engine not in ENGINES:
            reason = f"Tables cannot be compared on {model.engine}."
            return skipped.model_copy(update={"status": "error", "reason": reason})

        snapshot = self._snapshots[model.key]
        times = stored(snapshot)
        if is_by_time:
            sampled = spread(candidates, model.unit, sample)
            times = safe_run(rendered_for(snapshot, self._snapshots), sampled, times)
        meaning, started = self._side.meaning(model.key), time.perf_counter()
        volatile = {c.name: c.volatile or "" for c in (meaning and meaning.columns) or () if c.differs_by_run}
        try:
            test = SelfTest(self._project, snapshot.model_gateway)
            found = self._scratch.check(model, times, volatile, test.confused_types(test.failures()))
        except Exception as error:
            logger.info("Could not verify %s", model.name, exc_info=True)
            cause = message_of(error).partition("\n")[0]
            reason = f"It could not be recomputed: {cause.rstrip('.')}."
            return skipped.model_copy(update={"status": "error", "reason": reason})
        seconds = time.perf_counter() - started
        self._project.listener.progress(f"{model.name}: recomputed and compared ({seconds:.1f} s)")

        if found.times and (doubt := self._doubt(model)):
            reason = f"A recomputation differs, which proves nothing: {doubt}."
            return skipped.model_copy(update={"reason": reason})
        notes = [*(f"Left out: {name}, which {why}." for name, why in volatile.items()), *found.notes]
        if found.times and meaning and (parts := meaning.unknown_parts):
            notes.append(f"The cause may lie in {parts[0]}, which need not give the same rows twice.")
        return skipped.model_copy(
            update={
                "status": "different" if found.times else "equal",
                "checked": spans(times, model.unit),
                "checked_count": times.count(model.unit) if is_by_time else 1,
                "differing": spans(found.times, model.unit),
                "columns": sorted(found.columns),
                "rows_differ": found.rows,
                "reason": " ".join(notes),
            }
        )

    def _obstacle(self, model: Model, side_effects: bool) -> str | None:
        """Why a recomputation must not run, or would prove nothing."""
        snapshot = self._snapshots[model.key]
        if not side_effects and (model.is_python or has_side_effects(model)):
            what = "Python models" if model.is_python else "Statements"
            return f"{what} can have side effects. Pass --with-side-effects to run them."
        is_mixed = snapshot.is_forward_only and not fits_since(self._records, model.key, snapshot.identifier)
        if is_mixed or self._deployed.is_preview(model.key):
            return "A forward-only change leaves history as older queries computed it."
        if model.kind is Kind.SCD:
            return "Its rows record what each run saw, and past runs cannot be repeated."
        if model.kind is Kind.OTHER:
            return "Its table is not filled by a plain insert."
        if model.kind is Kind.FULL and model.reads_itself:
            return "Each run reads the table that it replaces, and that table is gone."
        properties = snapshot.model.physical_properties_
        if properties and re.search("location|path", properties.sql(), re.IGNORECASE):
            return "It names where its files lie, and a scratch table could overwrite them."
        meaning = self._side.meaning(model.key)
        if meaning and meaning.rows.volatile and not meaning.unknown_parts_of((), rows=True):
            return f"Which rows it has can differ from run to run: it {meaning.rows.volatile}."
        return None

    def _doubt(self, model: Model) -> str | None:
        """Why stored rows that are right could still differ from a recomputation."""
        snapshot, meaning = self._snapshots[model.key], self._side.meaning(model.key)
        read = upstream(snapshot, self._snapshots, lambda parent: kind_of(parent.node).is_inlined)
        for parent in (s for s in read.values() if is_computed(s) and not self._deployed.is_preview(s.name)):
            holds = stored(parent)
            first = to_timestamp(start_date(parent, self._snapshots.values()))
            if not holds or (parent.is_incremental and Times.between(first, holds.end) - holds):
                return f"its parent {parent.node.name} lacks intervals in {self._deployed.name}"
            if model.kind is Kind.FULL and holds.end > stored(snapshot).end:
                return f"its parent {parent.node.name} has run since it did"
        if model.batch_size == 1:
            return None
        if model.reads_itself or model.kind is Kind.UNMANAGED or snapshot.model.when_matched:
            return "each batch builds on the last, and how the batches fell is not recorded"
        axis = model.time_column if model.kind is Kind.TIME_RANGE else None
        if (
            meaning
            and not meaning.obstacle
            and (why := batch_dependence(meaning, axis, model.unit, model.engine))
        ):
            return f"{why}, and how the batches fell is not recorded"
        return None

    def _selected(self, selectors: Sequence[str]) -> Collection[str]:
        selected: set[str] = set()
        for selector in selectors:
            try:
                keys = self._selector.expand_model_selections([selector]) & self._snapshots.keys()
            except SqlglotError:
                raise PlannerError(
                    f"{selector} is not a selector. Pass a model's name, or one like shop.* or +shop.orders."
                ) from None
            if not keys:
                hint = did_you_mean(selector.strip("+"), (s.node.name for s in self._snapshots.values()))
                raise PlannerError(f"No model in {self._deployed.name} matches {selector}.{hint}")
            selected |= keys
        return selected or self._snapshots.keys()

    @cached_property
    def _selector(self) -> NativeSelector:
        context = self._project.context
        return NativeSelector(
            context.state_reader,
            UniqueKeyDict("models", {key: snapshot.model for key, snapshot in self._snapshots.items()}),
            context_path=context.path,
            default_catalog=context.default_catalog,
            dialect=context.default_dialect,
        )


def spread(times: Times, unit: Unit, count: int | None) -> Times:
    """That many of the intervals, evenly spaced from the last back to the first."""
    intervals = list(times.intervals(unit))
    if count is None or count >= len(intervals):
        return times
    last = len(intervals) - 1
    return Times.of(intervals[last - step * last // max(count - 1, 1)] for step in range(count))
