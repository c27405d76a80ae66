"""Empties intervals on engines where writing them again would not."""

from __future__ import annotations

import logging

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter
from sqlmesh.core.snapshot import Snapshot

from planner.domain.times import Times
from planner.mesh.batches import during
from planner.mesh.production import stored
from planner.queries.engines import ENGINES

logger = logging.getLogger(__name__)


def clear_leftovers(adapter: EngineAdapter, snapshot: Snapshot, times: Times) -> None:
    """Remove what an earlier attempt wrote to these intervals, unless they are on record.

    INSERT OVERWRITE leaves a partition alone when it has no row for it.
    """
    engine, column = ENGINES.get(adapter.dialect), snapshot.model.time_column
    if not (engine and engine.overwrites_partitions and column and snapshot.is_incremental_by_time_range):
        return
    table, times = exp.to_table(snapshot.table_name()), times - stored(snapshot)
    if not times or column.column not in snapshot.model.partitioned_by or not adapter.table_exists(table):
        return
    condition = during(snapshot.model, adapter.columns(table), times)
    values = exp.select(exp.cast(column.column, "text")).distinct().from_(table).where(condition)
    if not (found := adapter.fetchall(values, quote_identifiers=True)):
        return
    try:
        adapter.delete_from(table, condition)
    except Exception:
        # Hive and plain file tables have no DELETE. Delta and Iceberg have nothing else.
        logger.info("Could not delete from %s", table, exc_info=True)
        for (value,) in found:
            partition = exp.Partition(expressions=[column.column.eq(value)])
            drop = exp.DropPartition(expressions=[partition], exists=True)
            adapter.execute(exp.Alter(this=table.copy(), kind="TABLE", actions=[drop]))
