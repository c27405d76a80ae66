"""Gathers what was written to a plan's tables since a bad release, and by which code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from sqlmesh.core.schema_diff import get_dropped_column_names
from sqlmesh.core.snapshot import Snapshot, SnapshotId

from planner.analysis.backfill.repair import (
    UNKNOWN_HARM,
    Harm,
    Repair,
    WriteEvidence,
    behind_corrections,
    harm_of,
    repairs,
)
from planner.analysis.changes.settings import mixes_columns
from planner.analysis.graph import Impacts
from planner.domain.release_span import Identifiers, Past
from planner.domain.times import NEVER, Times
from planner.mesh.convert.models import kind_of
from planner.mesh.plan.analysis import PlanAnalysis
from planner.mesh.plan.batch_edges import rendered_for, safe_run
from planner.mesh.plan.catalog.catalog_checks import unfilled
from planner.mesh.plan.renames import renames
from planner.mesh.plan.replaced_tables import replaced_rows
from planner.mesh.project.opening import Project
from planner.mesh.state.deployed import Deployed
from planner.mesh.state.interval_log import Write
from planner.mesh.state.released_snapshots import difference, snapshots_of
from planner.mesh.state.tables import stored, table_id


@dataclass(frozen=True)
class RepairScope:
    """A repair scope lists the intervals and columns that a rollback or a repair must put right."""

    repairs: Mapping[str, Repair]
    reshaped: frozenset[str]
    """Tables and views that another release's code left with other columns, or another definition."""
    dropped: Mapping[str, list[str]]
    """The columns that a rollback takes from each table."""
    retyped: frozenset[str]
    """Tables in which a column may have been given another type."""
    writers: Sequence[Mapping[str, Snapshot]] = ()
    """The snapshots of the good release, and of each that has written since."""
    uncorrected: Mapping[str, Times] = field(default_factory=dict)
    """Where the good release's rows lack what has been restated since."""

    @property
    def times(self) -> dict[str, Times]:
        """What is to be computed again."""
        return {key: repair.times for key, repair in self.repairs.items() if not repair.is_banned}


@dataclass(frozen=True)
class _Code:
    """Snapshots that were in production together."""

    project: Project
    snapshots: Mapping[str, Snapshot]
    right: Mapping[str, Snapshot]

    @cached_property
    def impacts(self) -> Impacts:
        return difference(self.project, self.snapshots, self.right)

    def harm(self, key: str) -> Harm:
        impact = self.impacts.by_key[key]
        harm = harm_of(impact)
        return harm | Harm(rows=bool(harm and impact.old and mixes_columns(impact.old)))


class RepairSurvey:
    """A survey reads the interval log and the bad releases' code to find the repair scope."""

    def __init__(
        self, analysis: PlanAnalysis, production: Deployed, past: Past, due: Mapping[str, Times]
    ) -> None:
        self._analysis, self._production, self._past, self._due = analysis, production, past, due
        self._project = analysis.project
        self._is_return = self._project.context.restored is not None
        self._codes = [self._code(identifiers) for identifiers in past.later]
        self._touched = past.touched
        self._good = snapshots_of(self._project, {k: past.good[k] for k in self._touched & past.good.keys()})

    def scope(self) -> RepairScope:
        analysis = self._analysis
        tables = [s for s in analysis.order if s.is_model and not s.is_symbolic]
        # Children first, so that one reading of an unrecorded release's code serves its parents too.
        evidence = {
            s.name: self._evidence(s)
            for s in reversed(tables)
            if (s.is_materialized or s.is_materialized_view) and stored(s)
        }
        found = repairs(analysis.backfill.impacts.after.models, (s.name for s in analysis.order), evidence)
        reshaped = frozenset(self._reshaped({key for key, known in evidence.items() if known.ruin}))
        dropped = {
            s.name: names
            for s in tables
            if self._is_return and s.is_materialized and (names := self._extra(s))
        }
        retyped = frozenset(
            s.name for s in tables if s.is_materialized and not s.is_seed and self._may_differ(s)
        )
        found = {key: self._with_safe_edges(key, repair) for key, repair in found.items()}
        writers = [*(code.snapshots for code in self._codes), {**analysis.old_snapshots, **self._good}]
        return RepairScope(found, reshaped, dropped, retyped, writers, self._uncorrected)

    @cached_property
    def _uncorrected(self) -> dict[str, Times]:
        if not self._is_return:
            return {}
        order = [s.name for s in self._analysis.order if s.is_model]
        return behind_corrections(self._analysis.backfill, order, self._touched, cache(self._corrected))

    def _corrected(self, key: str) -> Times:
        """SQLMesh's own restatements show in the log, where no release or run writes an interval twice."""
        times, snapshot = self._past.corrected.get(key, NEVER), self._analysis.snapshots.get(key)
        if (
            key in self._touched
            or not (snapshot and snapshot.is_incremental_by_time_range)
            or snapshot.model.lookback
        ):
            return times
        return times | self._analysis.log.rewrites(table_id(snapshot), self._past.since).certain

    def _evidence(self, snapshot: Snapshot) -> WriteEvidence:
        key, past, holds = snapshot.name, self._past, stored(snapshot)
        good = past.good.get(key)
        writes = self._analysis.log.writes(table_id(snapshot), past.since)
        recent = [write for write in writes if write.at > past.counts_from(key, write.identifier)]
        written, faulty, harm = Times.union(write.times for write in recent), NEVER, Harm()
        for write in [*recent, *self._unrecorded(snapshot)]:
            if write.identifier not in (good, snapshot.identifier) and (
                found := self._harm(key, write.identifier)
            ):
                faulty, harm = faulty | write.times, harm | found
        if key in self._touched and not self._production.has_table_of(snapshot):
            # A dev environment may have filled it from the table that went wrong.
            copied = self._analysis.provenance(snapshot).carried & written
            faulty, harm = faulty | copied, harm | Harm(rows=bool(copied))
        if self._is_return and (kept := replaced_rows(self._analysis, snapshot, past)):
            # The release overwrote the table, and a copy has the rows that it had.
            faulty, harm = faulty | kept.times | (holds if kept.is_whole else NEVER), harm | Harm(rows=True)
        if (stale := self._uncorrected.get(key, NEVER) & holds) and (harm or self._had_other_output(key)):
            faulty, harm = faulty | stale, harm | Harm(rows=True)
        moved = self._analysis.moved.get(key, NEVER) if snapshot.is_incremental_by_time_range else NEVER
        return WriteEvidence(holds, written, faulty, harm, self._ruin(snapshot), self._ban(snapshot), moved)

    def _had_other_output(self, key: str) -> bool:
        return any(
            code.harm(key) for code in self._codes if key in code.snapshots and key in code.impacts.by_key
        )

    def _unrecorded(self, snapshot: Snapshot) -> Iterator[Write]:
        """SQLMesh records neither a batch that failed its audit, nor an interval that is still under way."""
        key = snapshot.name
        due = self._due.get(key)
        if due and self._production.has_table_of(snapshot) and kind_of(snapshot.node).accumulates:
            yield Write(self._production.infos[key].identifier, due, 0)

    def _harm(self, key: str, identifier: str | None) -> Harm:
        if identifier is None:
            return UNKNOWN_HARM
        for code in self._codes:
            if key in code.snapshots and code.snapshots[key].identifier == identifier:
                return code.harm(key)
        self._codes.append(code := self._ancestry(SnapshotId(name=key, identifier=identifier)))
        return code.harm(key) if key in code.snapshots else UNKNOWN_HARM

    def _ruin(self, snapshot: Snapshot) -> str | None:
        if not self._production.has_table_of(snapshot):
            adapter = self._project.context.snapshot_evaluator.get_adapter(snapshot.model_gateway)
            if not adapter.table_exists(snapshot.table_name()):
                return "its old table is gone"
        good = self._good.get(snapshot.name)
        lost = {name for other in self._sharers(snapshot) if good for name in self._dropped(good, other)}
        lost &= (snapshot.model.columns_to_types or {}).keys()
        lost -= self._renamed_with_values(snapshot) if lost else set()
        writes = self._analysis.log.writes(table_id(snapshot), 0) if lost else ()
        if any(write.at < self._past.resumed for write in writes):
            return f"the release dropped the stored values of {', '.join(sorted(lost))}"
        return None

    def _renamed_with_values(self, snapshot: Snapshot) -> set[str]:
        """The planner renames a column in place, where SQLMesh drops it and adds an empty one."""
        impact, context = self._analysis.backfill.impacts.by_key.get(snapshot.name), self._project.context
        back = renames(impact) if impact else {}
        return {name for now, name in back.items() if not unfilled(context, snapshot, [now])}

    def _ban(self, snapshot: Snapshot) -> str | None:
        if snapshot.is_seed and self._is_return:
            return "SQLMesh's state does not hold a seed's file"
        if snapshot.disable_restatement and snapshot.name not in self._past.forced:
            return "its restatement is disabled"
        return None

    def _dropped(self, old: Snapshot, new: Snapshot) -> list[str]:
        """The columns whose values SQLMesh drops in changing a table from one to the other."""
        before, after = old.model.columns_to_types, new.model.columns_to_types
        if not (before and after and new.is_materialized) or new.model.on_destructive_change.is_ignore:
            return []
        if not (old.model.annotated and new.model.annotated):
            return [name for name in before if name not in after]
        differ = self._project.context.snapshot_evaluator.get_adapter(new.model_gateway).schema_differ
        return get_dropped_column_names([*differ.compare_columns(new.name, before, after)])

    def _may_differ(self, snapshot: Snapshot) -> bool:
        return any(self._harm(snapshot.name, other.identifier) for other in self._sharers(snapshot))

    def _extra(self, snapshot: Snapshot) -> list[str]:
        ours = snapshot.model.columns_to_types
        theirs = (name for other in self._sharers(snapshot) for name in other.model.columns_to_types or ())
        impact = self._analysis.backfill.impacts.by_key.get(snapshot.name)
        kept = {*(ours or ()), *(renames(impact) if impact else ())}
        return [name for name in dict.fromkeys(theirs) if ours and name not in kept]

    def _reshaped(self, ruined: set[str]) -> Iterator[str]:
        below: set[str] = set()
        for snapshot in self._analysis.order:
            key, follows = snapshot.name, any(parent.name in below for parent in snapshot.parents)
            if not snapshot.is_model or snapshot.is_seed or snapshot.is_external:
                continue
            if snapshot.is_view:
                is_changed = follows or (self._is_return and any(self._is_bound_otherwise(snapshot)))
            elif snapshot.is_materialized:
                shapes = (other.model.columns_to_types for other in self._sharers(snapshot))
                ours = snapshot.model.columns_to_types
                is_changed = key in ruined or any(ours is None or shape != ours for shape in shapes)
            else:
                is_changed = follows
            if is_changed:
                below.add(key)
                if not snapshot.is_symbolic:
                    yield key

    def _is_bound_otherwise(self, view: Snapshot) -> Iterator[bool]:
        """For each release that redefined the view where it lies."""
        ours = self._analysis.snapshots
        for code in self._codes:
            if (other := code.snapshots.get(view.name)) and other != view and other.version == view.version:
                parents = (ours[parent.name] for parent in view.parents if parent.name in ours)
                yield other.fingerprint.data_hash != view.fingerprint.data_hash or any(
                    p.is_embedded
                    or p.name not in code.snapshots
                    or code.snapshots[p.name].version != p.version
                    for p in parents
                )

    def _sharers(self, snapshot: Snapshot) -> list[Snapshot]:
        """The other snapshots that have had its table in production since."""
        others = (code.snapshots.get(snapshot.name) for code in self._codes)
        return [s for s in others if s and s.is_model and s != snapshot and s.version == snapshot.version]

    def _with_safe_edges(self, key: str, repair: Repair) -> Repair:
        snapshot, due = self._analysis.snapshots[key], self._due.get(key, NEVER)
        if repair.is_whole or repair.is_banned:
            return repair
        run = repair.times | due
        safe = safe_run(rendered_for(snapshot, self._analysis.snapshots), run, stored(snapshot))
        return replace(repair, times=repair.times | (safe - run))

    def _code(self, identifiers: Identifiers) -> _Code:
        return _Code(self._project, snapshots_of(self._project, identifiers), self._analysis.snapshots)

    def _ancestry(self, writer: SnapshotId) -> _Code:
        """The code of a release that the ledger never saw, from the snapshot that wrote."""
        found: dict[str, Snapshot] = {}
        wanted = {writer.name: writer.identifier}
        while wanted:
            found |= (level := snapshots_of(self._project, wanted))
            wanted = {p.name: p.identifier for s in level.values() for p in s.parents if p.name not in found}
        return _Code(self._project, found, self._analysis.snapshots)
