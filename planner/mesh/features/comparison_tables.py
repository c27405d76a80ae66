"""Finds the tables of a model's two versions, and the intervals over which they can be compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Final

from sqlglot import exp
from sqlmesh.core.snapshot import Snapshot, start_date
from sqlmesh.utils.date import make_exclusive, to_timestamp

from planner.domain.errors import UnreadableError
from planner.domain.times import MAX_TIME, NEVER, Times, Unit
from planner.engines import ComparedTable
from planner.mesh.convert.models import unit_of
from planner.mesh.convert.properties import members
from planner.mesh.features.model_pair import Standing, TablePair
from planner.mesh.project.opening import Project
from planner.mesh.state.batches import during
from planner.mesh.state.deployed import Deployed
from planner.mesh.state.gateway import Gateway
from planner.mesh.state.tables import stored

_OUT_OF_STEP: Final = (
    "The two versions have not run up to the same time, and it cannot be cut into intervals. "
    "Some differences may come from that."
)


@dataclass(frozen=True)
class TableReader:
    project: Project
    old: Mapping[str, Snapshot]
    new: Mapping[str, Snapshot]
    dev: Deployed | None = None
    """The environment that holds `new`. None for a plan that is about to be promoted."""
    with_values: bool = False
    _starts: dict[str, datetime] = field(default_factory=dict)

    def tables(
        self, old: Snapshot, new: Snapshot, standing: Standing, origins: Mapping[str, str] | None
    ) -> TablePair:
        context = self.project.context
        adapter = context.snapshot_evaluator.get_adapter(new.model_gateway)
        gateway = Gateway(adapter, self.with_values)
        is_read = standing in (Standing.SEPARATE, Standing.PREVIEW)
        if is_read and context.snapshot_evaluator.get_adapter(old.model_gateway) is not adapter:
            raise UnreadableError("its two versions are on different gateways")
        # A model that depends on its past, and was begun midway, is in a dev table too.
        in_dev_table = self.dev is not None and (
            standing is Standing.PREVIEW or bool(new.dev_intervals and not new.intervals)
        )
        if standing in (Standing.ADDED, Standing.DEFERRED):
            before, after = self._declared(old, gateway), self._declared(new, gateway)
        else:
            before = _side(gateway, old.table_name())
            after = _side(gateway, new.table_name(not in_dev_table)) if is_read else before
        # Where the analysis pairs nothing, as for a Python model, a column continues the one of its name.
        taken = set((origins or {}).values())
        origins = {**{name: name for name in after.types if name not in taken}, **(origins or {})}
        renamed = {origin: name for name, origin in origins.items()}
        grains = [[renamed.get(name, "") for name in grain] for grain in _grains(old)]
        tables = TablePair(gateway, before, after, origins, grains, new_grains=list(_grains(new)))
        if not is_read:
            return tables
        holds = self._holds(new) or (Times.of(new.dev_intervals) if in_dev_table else NEVER)
        if new.is_materialized and not holds and stored(old):
            raise UnreadableError(f"{new.node.name} has not been computed in the candidate")
        return self._cut(tables, old, new, holds)

    def _holds(self, new: Snapshot) -> Times:
        return self.dev.computed(new.name) if self.dev else stored(new)

    def _declared(self, snapshot: Snapshot, gateway: Gateway) -> ComparedTable:
        """The columns of a version whose table may not be there yet."""
        if types := snapshot.model.columns_to_types:
            return ComparedTable(exp.to_table(snapshot.table_name()), types, None)
        return _side(gateway, snapshot.table_name())

    def _cut(self, tables: TablePair, old: Snapshot, new: Snapshot, holds: Times) -> TablePair:
        was, now = _time_column(old), _time_column(new)
        if was is None or now is None or tables.origins.get(now) != was:
            return (
                replace(tables, is_out_of_step=True, notes=[_OUT_OF_STEP])
                if self._is_out_of_step(old, new)
                else tables
            )
        # What the new version will never hold is lost, and not merely yet to come.
        first = unit_of(new.node).floor(to_timestamp(start_date(new, self.new.values(), self._starts)))
        last = to_timestamp(make_exclusive(new.node.end)) if new.node.end else MAX_TIME
        lacking = (stored(old) & Times.between(first, last)) - holds
        # A promotion takes from production's readers whatever the candidate has not computed.
        left_out = lacking if self.dev else NEVER
        window = stored(old) - left_out
        if left_out and not window & holds:
            raise UnreadableError(f"the two versions of {new.node.name} have no interval in common")
        is_whole = stored(old) == holds
        unit = max(unit_of(old.node), unit_of(new.node), key=list(Unit).index)
        assert old.model.time_column and new.model.time_column
        is_alike = old.model.time_column.format == new.model.time_column.format
        fate = "which are left out" if self.dev else "whose rows count as lost"
        shortfall = f"The candidate lacks {lacking.count(unit):,} of production's intervals, {fate}."
        return replace(
            tables,
            old=replace(
                tables.old, axis=was, where=None if is_whole else during(old.model, tables.old.types, window)
            ),
            new=replace(
                tables.new, axis=now, where=None if is_whole else during(new.model, tables.new.types, window)
            ),
            unit=unit,
            time_format=new.model.time_column.format if is_alike else None,
            window=window,
            shortfall=shortfall if lacking else None,
        )

    def _is_out_of_step(self, old: Snapshot, new: Snapshot) -> bool:
        seen: set[str] = set()
        pending = [(old, new)]
        while pending:
            old, new = pending.pop()
            if new.is_materialized and not new.is_seed and stored(old).end != self._holds(new).end:
                return True
            if new.is_materialized and new.is_incremental and stored(old) != self._holds(new):
                return True
            keys = {parent.name for parent in new.parents} - seen
            seen |= keys
            pending += [(self.old[key], self.new[key]) for key in keys if key in self.old and key in self.new]
        return False


def _side(gateway: Gateway, name: str) -> ComparedTable:
    table = exp.to_table(name)
    return ComparedTable(table, gateway.types(table), None)


def _time_column(snapshot: Snapshot) -> str | None:
    column = snapshot.model.time_column if snapshot.is_incremental_by_time_range else None
    return column.column.name if column else None


def _grains(snapshot: Snapshot) -> Iterator[list[str]]:
    """Its grains and its unique key, where they are plain columns."""
    model = snapshot.model
    for parts in (*([part.unalias() for part in members(grain)] for grain in model.grains), model.unique_key):
        if all(isinstance(part, exp.Column | exp.Identifier) for part in parts):
            yield [part.name for part in parts]
