"""Checks that released versions stay readable under their names, even if the registry is edited."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.analysis.graph import Impacts
from planner.contracts.consumers.audience import Audience
from planner.contracts.consumers.versions import view_name
from planner.contracts.rules.candidate import CandidateModels, schema_findings
from planner.contracts.rules.findings import ContractFinding, Severity
from planner.contracts.rules.registry import Registry
from planner.contracts.rules.revisions import Revision
from planner.domain.contract import Contract


def unheld_breaks(
    registry: Registry, base: Registry, revisions: Sequence[Revision], candidate: CandidateModels
) -> Iterator[ContractFinding]:
    """A model or view that its contract lets go of keeps its columns in that change."""
    held = {
        (each.previous.name, candidate.key_of(name))
        for each in revisions
        if each.previous
        for name in (each.contract.model, view_name(registry.entries[each.contract.name]))
        if name
    }
    for contract in base:
        for name in _names(contract, base):
            key = candidate.key_of(name)
            if key is None or (contract.name, key) in held:
                continue
            if name != contract.model and not _showed(
                candidate.impacts, key, candidate.key_of(contract.model)
            ):
                continue
            for finding in schema_findings(replace(contract, model=name), base.key_of(contract), candidate):
                if finding.rule in ("column-missing", "column-retyped"):
                    advice = f"To end the contract for {name}, first apply that alone."
                    yield replace(finding, message=f"{finding.message} {advice}")


def lost_names(audience: Audience, impacts: Impacts, base: Registry | None) -> Iterator[ContractFinding]:
    """Finds the names that a served version loses. Readers that are not registered may still use them."""
    registry, key_of = audience.registry, audience.schema.key_of
    for contract in registry:
        entry = base.entries.get(contract.name) if base else None
        was = entry.major(contract.version.major) if entry else None
        released = _names(was, base) if was and base else []
        for name in {key_of(name): name for name in (*released, contract.model)}.values():
            impact = impacts.by_key.get(key := key_of(name))
            if impact is None or not impact.is_withdrawn:
                continue
            is_own = key in map(key_of, (contract.model, was.model if was else contract.model))
            if not is_own and not (was and _showed(impacts, key, key_of(was.model))):
                continue
            if impact.new is not None:
                message = (
                    f"{name} becomes EMBEDDED, so the readers of {contract.label} find no table or view. "
                    "Keep its kind, or first end the contract."
                )
                yield ContractFinding(
                    "model-missing", registry.key_of(contract), message, model=name, path=impact.new.path
                )
            elif key != key_of(contract.model):
                yield ContractFinding(
                    "name-removed",
                    registry.key_of(contract),
                    f"{contract.label} is read as {name}, which this change removes. Tell its readers "
                    f"to use {contract.model}, or keep a view under the old name.",
                    subject=name,
                    severity=Severity.WARNING,
                    model=name,
                    path=contract.path,
                )


def _names(contract: Contract, registry: Registry) -> list[str]:
    """The names of a version: its model's, and the unversioned view's if it is the latest."""
    entry = registry.entries[contract.name]
    view = view_name(entry) if contract.version.major == entry.latest else None
    return list(dict.fromkeys(filter(None, (contract.model, view))))


def _showed(impacts: Impacts | None, view: str, key: str | None) -> bool:
    """Whether a model of the plan was a view of another."""
    old = impact.old if impacts and (impact := impacts.by_key.get(view)) else None
    return old is not None and old.kind.is_inlined and old.parents == {key}
