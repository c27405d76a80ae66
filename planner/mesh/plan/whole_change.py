"""Measures the whole of a change against production, as if no earlier apply had built any of it."""

from __future__ import annotations

from dataclasses import replace

from sqlmesh.core.config import CategorizerConfig
from sqlmesh.core.context_diff import ContextDiff
from sqlmesh.core.plan import PlanBuilder
from sqlmesh.core.snapshot import Snapshot

from planner.analysis.backfill import Task
from planner.domain.times import NEVER
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.state.tables import stored


def whole_tasks(proposal: ProposedPlan) -> dict[str, Task]:
    """As `ProposedPlan.tasks`, which has only what is left to do."""
    analysis, schedule, tasks = proposal.analysis, proposal.schedule, dict(proposal.tasks)
    changed = [key for key in tasks if key in analysis.backfill.recipes]
    built = {key for key in changed if tasks[key].is_built}
    whole = schedule.tasks(
        {key: task.total if key in built else task.missing | task.held for key, task in tasks.items()},
        proposal.index,
        proposal.placement.late,
    )
    for key in built & whole.keys():
        task = whole[key]
        tasks[key] = replace(
            tasks[key],
            missing=task.missing,
            settled=task.settled,
            work=task.work,
            held=task.held,
            is_built=False,
        )
    known = [key for key in changed if analysis.snapshots[key].snapshot_id not in analysis.diff.new_snapshots]
    kept = _kept_by_stock(proposal) if known else set()
    for key in known:
        old = analysis.predecessor(key)
        spared = stored(old) if old and key in kept else NEVER
        tasks[key] = replace(tasks[key], stock=tasks[key].total - spared, stock_keeps_table=key in kept)
    return tasks


def changes_project(proposal: ProposedPlan) -> bool:
    """Whether the project differs from production. Intervals that are merely due are no difference."""
    diff = proposal.analysis.diff
    if diff.is_unfinalized_environment and not proposal.plan.is_dev:
        return True
    return (
        diff.has_snapshot_changes or diff.has_environment_statements_changes or diff.has_requirement_changes
    )


def _kept_by_stock(proposal: ProposedPlan) -> set[str]:
    """The changed models whose table SQLMesh alone would keep. It never judges a stored snapshot twice."""
    diff = proposal.analysis.diff
    modified = {}
    for key, (new, old) in diff.modified_snapshots.items():
        blank = Snapshot.from_node(new.node, nodes={}, cache={key: new.fingerprint})
        modified[key] = (
            blank.copy(update={"parents": new.parents, "previous_versions": old.all_versions}),
            old,
        )
    blanks = {new.snapshot_id: new for new, _ in modified.values()}
    fields = {name: getattr(diff, name) for name in ContextDiff.model_fields}
    fields |= {
        "snapshots": {s_id: blanks.get(s_id) or known.copy() for s_id, known in diff.snapshots.items()},
        "modified_snapshots": modified,
        "new_snapshots": blanks,
    }
    PlanBuilder(
        ContextDiff(**fields),
        execution_time=proposal.plan.execution_time,
        forward_only=proposal.plan.forward_only,
        allow_destructive_models=modified,
        allow_additive_models=modified,
        categorizer_config=CategorizerConfig.all_full(),
        is_dev=True,
    ).build()
    return {key for key, (new, old) in modified.items() if new.version == old.version}
