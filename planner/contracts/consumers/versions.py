"""The versions of one contract that are built side by side, and the view that follows the latest."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Final

from planner.contracts.rules.registry import Deprecation, Entry, Registry
from planner.domain.consumer import Pin
from planner.domain.contract import Contract
from planner.domain.errors import PlannerError

_SUFFIX: Final = re.compile(r'(_v\d+)?(["`\]]?)$', re.IGNORECASE)
_SELECTOR: Final = re.compile(r"(?<![\w.:*])version\s*:\s*(\w*)", re.IGNORECASE)


class Stage(StrEnum):
    OLD = "old"
    LATEST = "latest"
    PRERELEASE = "prerelease"


def stage_of(entry: Entry, contract: Contract) -> Stage:
    if contract.version.major == entry.latest:
        return Stage.LATEST
    return Stage.OLD if contract.version.major < entry.latest else Stage.PRERELEASE


def view_name(entry: Entry) -> str | None:
    """The name that follows the latest version. It can be that version's own."""
    latest = entry.major(entry.latest)
    return entry.view or (_SUFFIX.sub(r"\2", latest.model, count=1) if latest else None)


def versioned_name(model: str, major: int) -> str:
    return _SUFFIX.sub(rf"_v{major}\2", model, count=1)


def pinned(pin: Pin, registry: Registry) -> Contract | None:
    entry = registry.entries.get(pin.contract)
    return entry.major(entry.latest if pin.major is None else pin.major) if entry else None


def is_served(pin: Pin, registry: Registry) -> bool:
    contract = pinned(pin, registry)
    return contract is not None and (pin.minor or 0) <= contract.version.minor


def deprecated(entry: Entry, deprecation: Deprecation) -> list[Contract]:
    """The versions that a deprecation applies to."""
    served = [each for each in entry.contracts if deprecation.major in (None, each.version.major)]
    if deprecation.column is None or deprecation.major is not None:
        return served
    promising = [each for each in served if each.column(deprecation.column)]
    return promising or [each for each in served if each.version.major == entry.latest]


def expand_selectors(selectors: Iterable[str], registry: Registry | None) -> tuple[str, ...]:
    """SQLMesh's selectors, with the models in place of `version:latest`, `:old` and `:prerelease`."""

    def models(found: re.Match[str]) -> str:
        if (stage := found[1].lower()) not in list(Stage):
            raise PlannerError(f"{found[0]} selects nothing. Write version:latest, :old or :prerelease.")
        names = [
            contract.model
            for entry in (registry.entries.values() if registry else ())
            for contract in entry.contracts
            if stage_of(entry, contract) == stage
        ]
        if not names:
            raise PlannerError(
                f"{found[0]} selects nothing, as no version is {stage}. "
                "`planner contracts versions` lists them."
            )
        return f"({' | '.join(names)})"

    return tuple(_SELECTOR.sub(models, selector) for selector in selectors)
