"""The contracts of an open project, and the earlier ones that they are compared with."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Final

from planner.contracts.consumers.dbt import declared_registry
from planner.contracts.registry.finding import (
    load_registry,
    registry_at,
    registry_from,
    with_earlier_contracts,
)
from planner.contracts.release.records import KEPT, ReleasedContracts
from planner.contracts.rules.registry import Registry
from planner.documents.dbt import Declarations
from planner.domain.errors import PlannerError
from planner.domain.times import to_datetime
from planner.files.git import Repository

if TYPE_CHECKING:
    from planner.mesh.project.opening import Project

_DBT: Final = "dbt_project.yml"


@dataclass(frozen=True)
class Since:
    """A commit whose contracts stand for the released ones."""

    repository: Repository
    commit: str
    label: str
    dbt: Mapping[Path, Declarations] | None = None
    """What its dbt projects declare, if they were loaded."""


@dataclass(frozen=True)
class Registries:
    """A project's current contracts, and the released ones that they are compared with."""

    project: Project
    since: Since | None = None
    notes: list[str] = field(default_factory=list)
    """Why the earlier contracts could not be read."""

    @cached_property
    def current(self) -> Registry | None:
        """The contracts of all the projects together, with paths relative to the first project."""
        return self._merged(self._own, self.project.context.dbt_declarations)

    @cached_property
    def base(self) -> Registry | None:
        """The contracts at the base commit, or else of the last release. None if none are known."""
        found = {}
        for root, own in self._own.items():
            try:
                found[root] = self._earlier(root, own)
            except PlannerError as error:
                # Or no change could mend them.
                self.notes.append(
                    f"The contracts of {self.label} cannot be read, so no bump is checked: {error}"
                )
        return self._merged(found, self._earlier_dbt())

    @property
    def label(self) -> str:
        return self.since.label if self.since else "the last apply to prod"

    def history(self) -> Iterator[Registry]:
        """What production has had, the newest first."""
        return (registry_from(files) for root in self._own for files in self._records(root).latest(KEPT))

    def record(self, released: Registry) -> None:
        """`released` differs from the files in the contracts that `--select-model` left as they were."""
        whole = self.current.entries if self.current else {}
        unreleased = {name for name, entry in whole.items() if released.entries.get(name) != entry}
        for root, own in self._own.items():
            records = self._records(root)
            earlier = next(iter(records.latest()), {})
            files = with_earlier_contracts(own.files, earlier, unreleased & own.entries.keys()) if own else {}
            if files != earlier:
                records.add(files)
        for root in self._dbt_roots:
            records, declared = self._records(root, _DBT), self.project.context.dbt_declarations.get(root)
            earlier = next(iter(records.latest()), {})
            if declared and unreleased:
                before = type(declared).model_validate_json(earlier[_DBT]) if earlier else None
                declared = declared.with_earlier(before, unreleased)
            files = {_DBT: declared.model_dump_json()} if declared else {}
            if files != earlier:
                records.add(files)

    @property
    def _dbt_roots(self) -> list[Path]:
        return [root for root in self._own if (root / _DBT).exists()]

    def _earlier_dbt(self) -> Mapping[Path, Declarations]:
        if self.since and self.since.dbt is not None:
            return self.since.dbt
        if not self._dbt_roots:
            return {}

        recorded = ((root, files) for root in self._dbt_roots for files in self._records(root, _DBT).latest())
        return {root: Declarations.model_validate_json(files[_DBT]) for root, files in recorded if files}

    @cached_property
    def _own(self) -> dict[Path, Registry | None]:
        return {root: load_registry(_as_typed(root)) for root in self.project.context.configs}

    def _earlier(self, root: Path, own: Registry | None) -> Registry | None:
        if self.since:
            return registry_at(self.since.repository, self.since.commit, root)
        files = next(iter(self._records(root).latest()), None)
        return None if not files else own if own and own.files == files else registry_from(files)

    def _records(self, root: Path, part: str = "") -> ReleasedContracts:
        name = "/".join(filter(None, (self.project.context.configs[root].project, part)))
        return ReleasedContracts(self.project.state, self.project.records_schema, name)

    def _merged(
        self, by_root: Mapping[Path, Registry | None], dbt: Mapping[Path, Declarations]
    ) -> Registry | None:
        found = [
            _seen_from(self.project.root, root, each) for root, each in by_root.items() if each is not None
        ]
        found += [_seen_from(self.project.root, root, declared_registry(each)) for root, each in dbt.items()]
        return _joined(found) if found else None


def _as_typed(root: Path) -> Path:
    return root.relative_to(Path.cwd()) if root.is_relative_to(Path.cwd()) else root


def _seen_from(first: Path, root: Path, registry: Registry) -> Registry:
    if root == first:
        return registry

    def moved(path: str) -> str:
        return Path(os.path.relpath(root / path, first)).as_posix()

    entries = {
        name: replace(
            e, path=moved(e.path), contracts=tuple(replace(c, path=moved(c.path)) for c in e.contracts)
        )
        for name, e in registry.entries.items()
    }
    return replace(
        registry,
        entries=entries,
        faults=tuple(replace(fault, path=fault.path and moved(fault.path)) for fault in registry.faults),
        path=moved(registry.path),
        files={moved(path): text for path, text in registry.files.items()},
    )


def _joined(registries: Sequence[Registry]) -> Registry:
    whole, *others = registries
    for other in others:
        if twice := whole.entries.keys() & other.entries.keys():
            raise PlannerError(
                f"{whole.path} and {other.path} both have {min(twice)}. Rename one of the two."
            )
        whole = replace(
            whole,
            entries={**whole.entries, **other.entries},
            waivers=whole.waivers + other.waivers,
            changelog={**whole.changelog, **other.changelog},
            faults=whole.faults + other.faults,
            files={**whole.files, **other.files},
        )
    return whole


def today_of(execution_time: str | None) -> date:
    with suppress(ValueError):
        moment = datetime.fromisoformat(execution_time) if execution_time else datetime.now(UTC)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()

    from planner.mesh.project.clock import moment_of

    return to_datetime(moment_of(execution_time)).date()
