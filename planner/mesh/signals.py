"""Keeps a promotion from trading a whole table for one with the holes that a signal left."""

from __future__ import annotations

from collections.abc import Mapping

from sqlmesh.core.snapshot import Snapshot

from planner.domain.errors import RefusedError
from planner.domain.times import Times
from planner.mesh.analysis import Analysis
from planner.mesh.console import describe
from planner.mesh.production import stored


def refuse_holes(analysis: Analysis, unready: Mapping[Snapshot, Times]) -> None:
    """`unready` is what was planned and did not run. An interval that production lacks too may wait."""
    for snapshot, times in unready.items():
        old = analysis.predecessor(snapshot.name)
        is_replaced = old is not None and old.is_model and old.table_name() != snapshot.table_name()
        if old and is_replaced and snapshot.is_materialized and (holes := times & stored(old)):
            raise RefusedError(
                f"A signal holds back {describe(holes)} of {snapshot.node.name}, which production has and "
                "would lose. Wait for the signal, or keep the stored rows with --forward-only."
            )
