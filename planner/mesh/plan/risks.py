"""Finds the choices in a plan that leave history unrepaired, or destroy it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from sqlmesh.core.snapshot import Snapshot

from planner.domain.errors import PlannerError
from planner.domain.request import Request
from planner.domain.verdicts import Action, ColumnChange, DecisionKind
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.plan.renames import only_renames
from planner.mesh.state.tables import stored

_LOSSES: Final = (ColumnChange.REMOVED, ColumnChange.RENAMED, ColumnChange.RETYPED)


class Risk(NamedTuple):
    """A risk is a choice about one model that must be recorded as a decision."""

    model: str
    kind: DecisionKind
    needs_reason: bool
    """False where SQLMesh's own flags ask for it: scripts that pass them know of no reason."""


def risks(proposal: ProposedPlan, request: Request) -> Iterator[Risk]:
    """Raises for a forward-only choice that SQLMesh would pass over in silence."""
    analysis = proposal.analysis
    chosen = analysis.project.keys(request.forward_only_models)
    keep, accept = (analysis.project.keys(names) for names in (request.keep_history, request.accept_loss))
    if both := keep & accept:
        name = analysis.snapshots[min(both)].node.name
        raise PlannerError(f"{name} is named by both --keep-history and --accept-loss. Choose one.")
    for key in (key for key in analysis.snapshots if key in keep | accept):
        if analysis.snapshots[key].is_external:
            name = analysis.snapshots[key].node.name
            raise PlannerError(
                f"{name} is a source, whose history no apply touches. Name the model that reads it."
            )
        kind: DecisionKind = "keep_history" if key in keep else "accept_loss"
        yield Risk(analysis.snapshots[key].node.name, kind, needs_reason=True)
    forced = set(analysis.options.rebuild)
    for snapshot in analysis.order:
        key, name = snapshot.name, snapshot.node.name
        if any(parent.name in forced for parent in snapshot.parents):
            forced.add(key)
        if key not in analysis.backfill.recipes or not snapshot.is_model:
            continue
        impact = analysis.backfill.impacts.by_key[key]
        is_in_place = analysis.backfill.recipes[key].action is Action.FORWARD_ONLY
        if key in chosen and not impact.has_same_output:
            if impact.old is None or (impact.model.kind.has_table and not is_in_place):
                cause = "it is new" if impact.old is None else "its old table cannot take the change"
                raise PlannerError(f"{name} cannot be changed forward-only: {cause}. Leave it out.")
            yield Risk(name, "forward_only", needs_reason=True)
        elif is_in_place and not _is_in_place_by_design(proposal, snapshot):
            if impact.edit or request.forward_only:
                yield Risk(name, "forward_only", needs_reason=False)
        elif key in forced and _loses_history(proposal, snapshot):
            yield Risk(name, "rebuild", needs_reason=True)
        is_allowed = key in proposal.plan.allow_destructive_models
        if (
            is_in_place
            and is_allowed
            and not only_renames(impact)
            and any(column.change in _LOSSES for column in impact.columns)
        ):
            yield Risk(name, "destructive", needs_reason=False)


def _is_in_place_by_design(proposal: ProposedPlan, snapshot: Snapshot) -> bool:
    """Whether the model or the project says so, which leaves the approver no choice to explain."""
    config, model = proposal.analysis.project.context.config, snapshot.model
    is_declared = model.forward_only or bool(model.physical_version) or config.plan.forward_only
    return is_declared or not model.virtual_environment_mode.is_full


def _loses_history(proposal: ProposedPlan, snapshot: Snapshot) -> bool:
    analysis, key = proposal.analysis, snapshot.name
    old, task = analysis.predecessor(key), proposal.tasks[key]
    before = analysis.backfill.impacts.by_key[key].old
    if old is None or before is None or not stored(old):
        return False
    if analysis.backfill.recipes[key].action not in (Action.REBUILD, Action.PATCH):
        return bool(task.lost)
    return before.kind.accumulates or snapshot.model.disable_restatement or bool(task.lost)
