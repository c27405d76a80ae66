"""Write a first contract, and validate the registry."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path

from planner.consumers.pins import unkept_pins
from planner.contracts.draft import document
from planner.contracts.findings import ContractFinding, Severity, waived
from planner.contracts.registry import FOLDER, Registry
from planner.contracts.revisions import registry_findings, revisions, version_findings
from planner.contracts.schema import TypedSide
from planner.domain.errors import PlannerError
from planner.domain.request import Location
from planner.domain.times import to_datetime
from planner.project.consumers import load_consumers
from planner.project.git import find_repository
from planner.project.registry import REGISTRIES, WAIVERS, load_registry, registry_at
from planner.reach.side import Columns
from planner.report.contract_entries import contracts_report
from planner.report.contracts import ContractFindingEntry, ContractsReport


def validate(
    location: Location,
    *,
    against: str | None = None,
    execution_time: str | None = None,
    skip_models: bool = False,
) -> ContractsReport:
    """Whether the registry, the files and the changelog agree, and each version fits its change since a ref.

    The models that were edited since that ref, and those that they reach, are held to their contracts too.
    """
    root, today = location.paths[0], today_of(execution_time)
    current, base, label, findings = load_registry(root), None, None, []
    if against is not None:
        repository = find_repository(root)
        commit = repository.merge_base(against)
        label = commit[:7] if commit.startswith(against) else f"{against} at {commit[:7]}"
        try:
            base = registry_at(repository, commit, root)
        except PlannerError as error:
            said = f"The contracts of {label} cannot be read, so no bump is checked: {error}"
            findings.append(ContractFinding("base-unreadable", "registry", said, severity=Severity.WARNING))
            label = None
    if current is None and base is None:
        raise PlannerError(
            f"There is no {root / REGISTRIES[0]}. `planner contracts init MODEL` writes a first contract."
        )
    registry = current or Registry()
    compared = revisions(registry, base, cache(lambda: _dialect(location)))
    findings += registry_findings(registry, base)
    for revision in compared:
        findings += version_findings(revision, registry, base or Registry())
    findings += unkept_pins(registry, load_consumers(root))
    findings = waived(findings, registry.waivers, today)
    findings += _left_over(root, registry, findings, today)
    report = contracts_report(compared, findings, label)
    if against is None or skip_models:
        return report
    known = {finding.id for finding in findings}
    more = [f for f in _of_edited_models(location, against, execution_time) if f.id not in known]
    passed = report.passed and not any(finding.severity == "error" for finding in more)
    return report.model_copy(update={"passed": passed, "findings": [*report.findings, *more]})


def _of_edited_models(location: Location, ref: str, execution_time: str | None) -> list[ContractFindingEntry]:
    repository = find_repository(location.paths[0])
    folders = [repository.relative(path) for path in location.paths]
    edited = (path for folder in folders for path in repository.edited(repository.merge_base(ref), folder))
    if all(path.is_relative_to(folders[0] / FOLDER) for path in edited):
        return []

    from planner.backfill import Options
    from planner.mesh.configs import is_project
    from planner.workflows.against import plan_against

    if not is_project(location.paths[0]):
        return []
    try:
        plan = plan_against(ref, location, Options(), execution_time=execution_time)
    except PlannerError as error:
        raise PlannerError(f"{error}\nTo validate the contracts' files alone, pass --skip-models.") from error
    reached = {model.name for model in plan.models}
    return [f for f in plan.contracts.findings if f.model in reached] if plan.contracts else []


def _left_over(
    root: Path, registry: Registry, findings: Sequence[ContractFinding], today: date
) -> Iterator[ContractFinding]:
    for file in sorted((root / FOLDER).glob("*.odcs.y*ml")):
        if (name := f"{FOLDER}/{file.name}") not in registry.files:
            said = "The registry lacks this file, so nothing is held to it. Register it, or delete it."
            yield ContractFinding("not-registered", file.name, said, severity=Severity.WARNING, path=name)
    path = next((name for name in WAIVERS if name in registry.files), None)
    for waiver in registry.waivers:
        if waiver.expires < today and not any(finding.waiver == waiver for finding in findings):
            said = (
                f"The waiver of {waiver.owner} for {waiver.finding} expired on {waiver.expires}. Delete it."
            )
            yield ContractFinding(
                "waiver-expired", "waivers", said, severity=Severity.WARNING, path=path, line=waiver.line
            )


def init(
    model: str,
    location: Location,
    *,
    name: str | None = None,
    owner: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> ContractsReport:
    """Write a contract from what the model says of itself, register it, and enter it in the changelog."""
    root = location.paths[0]
    registry = load_registry(root) or Registry()

    from planner.mesh.contract_draft import drafted
    from planner.mesh.offline import models_of, open_offline
    from planner.project.registering import register

    with open_offline(location, progress) as project:
        (key,) = project.keys([model])
        columns = TypedSide(models_of(project)).columns(key)
        is_certain = bool(columns) and all((columns or {}).values())
        contract, description = drafted(project, key, name, columns or {})
    if not is_certain and (completed := _completed(columns, location, model)):
        with open_offline(location, progress) as project:
            contract, description = drafted(project, key, name, completed)
    if not contract.columns:
        raise PlannerError(
            f"The columns of {model} are not known, since it selects * from a table that nothing describes. "
            "Run `sqlmesh create_external_models`, or apply the model first."
        )
    contract = replace(contract, owner=owner or contract.owner)
    registry = register(root, registry, contract, document(contract, description))
    ours = [
        revision for revision in revisions(registry, None, str) if revision.contract.name == contract.name
    ]
    findings = [finding for finding in registry_findings(registry, None) if finding.contract == contract.name]
    findings += [
        ContractFinding(
            "type-open",
            contract.name,
            f"Only the engine knows the type of {column.name}, so none is promised. Add its physicalType.",
            column.name,
            severity=Severity.WARNING,
            path=ours[0].contract.path,
            line=column.line,
        )
        for column in ours[0].contract.columns
        if column.type is None
    ]
    return contracts_report(ours, findings, None)


def _completed(columns: Columns | None, location: Location, model: str) -> Columns | None:
    """With what production's table can tell, if it can be reached."""
    from planner.mesh.project import open_project
    from planner.mesh.published import published

    with suppress(PlannerError), open_project(location, lambda _: None) as project:
        built = published(project, "prod", model).types
        return {name: type_ or built.get(name) for name, type_ in columns.items()} if columns else built
    return None


def _dialect(location: Location) -> str:
    """A repository may hold contracts and no models."""
    from planner.mesh.configs import is_project
    from planner.mesh.offline import open_offline

    if not is_project(location.paths[0]):
        return ""
    with open_offline(location, lambda _: None) as project:
        return project.context.default_dialect or ""


def today_of(execution_time: str | None) -> date:
    with suppress(ValueError):
        moment = datetime.fromisoformat(execution_time) if execution_time else datetime.now(UTC)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()

    from planner.mesh.offline import moment_of

    return to_datetime(moment_of(execution_time)).date()
