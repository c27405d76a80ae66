"""Tells causes from victims, given what was seen at each table upstream of a model."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Final

from planner.domain.signs import Check, Symptom, Weight


@dataclass(frozen=True, slots=True)
class Sign:
    """One observation about a table, such as a failed run or an interval with no rows."""

    check: Check
    message: str
    symptom: Symptom | None = None
    weight: Weight = Weight.FINE
    since: int | None = None
    """The first moment whose data the sign puts in doubt."""
    release: str | None = None
    """The id of the release that it is about."""
    reaches: frozenset[str] | None = None
    """The models that the sign can affect; None for everything downstream."""
    is_tentative: bool = False
    """Whether it is a fault only where it explains another, or where nothing else is found."""


@dataclass(frozen=True)
class InspectedTable:
    """One table upstream of the model in question, with the signs seen there."""

    parents: Collection[str] = ()
    signs: Sequence[Sign] = ()
    can_be_held_back: bool = False
    """Whether an audit or a signal can stop it for the sake of its data."""
    has_latest_rows: bool = False
    """Whether its latest interval is known to have rows."""
    has_recovered: bool = False
    """Whether it lacks rows for that interval, from a load that is no longer its latest."""

    def symptoms(self, weight: Weight) -> set[Symptom]:
        return {sign.symptom for sign in self.signs if sign.symptom and sign.weight is weight}

    def reweighed(self, weight: Weight, chosen: Collection[Sign]) -> InspectedTable:
        return replace(self, signs=[replace(s, weight=weight) if s in chosen else s for s in self.signs])


@dataclass(frozen=True)
class Cause:
    """A table with a fault that nothing further upstream explains."""

    key: str
    sign: Sign
    """The most telling of the table's faults that nothing upstream explains."""
    path: Sequence[str]
    """The tables from the cause down to the model that was asked about."""


@dataclass(frozen=True)
class Diagnosis:
    """The result of triage: which tables are causes, and which only suffer from a cause upstream."""

    tables: Mapping[str, InspectedTable]
    """Parents first, with the hints that turned out to count made faults."""
    causes: Sequence[Cause]
    """The deepest first."""
    victims: Collection[str]
    depths: Mapping[str, int]


_SHORT: Final = frozenset({Symptom.EMPTY, Symptom.LOW})
_VOLUME: Final = _SHORT | {Symptom.HIGH}
_BAD_DATA: Final = _VOLUME | {Symptom.AUDIT_FAILED, Symptom.UNRECONCILED}
_NO_PROGRESS: Final = _BAD_DATA | {Symptom.BEHIND, Symptom.NOT_LOADED}
_BROKEN: Final = frozenset({Symptom.FAILED, Symptom.UNREADABLE, Symptom.LOAD_FAILED})

# What each symptom can bring about further down. A lack of rows does not break a query.
_EXPLAINS: Final[Mapping[Symptom, frozenset[Symptom]]] = {
    **dict.fromkeys(
        (Symptom.MISSING, Symptom.DRIFT, Symptom.UNKNOWN_COLUMN, Symptom.RELEASE, Symptom.UNREADABLE),
        _NO_PROGRESS | _BROKEN,
    ),
    **dict.fromkeys((Symptom.FAILED, Symptom.AUDIT_FAILED, Symptom.BEHIND), _NO_PROGRESS),
    **dict.fromkeys((Symptom.LOAD_FAILED, Symptom.NOT_LOADED), _NO_PROGRESS | {Symptom.LOAD_FAILED}),
    **dict.fromkeys((*_VOLUME, Symptom.UNRECONCILED), _BAD_DATA | {Symptom.NOT_LOADED}),
}


def diagnose(target: str, tables: Mapping[str, InspectedTable]) -> Diagnosis:
    """Finds the causes. `tables` holds the target and every table upstream of it."""
    parents = {key: sorted(tables[key].parents) for key in sorted(tables)}
    tables = {key: tables[key] for key in TopologicalSorter(parents).static_order()}
    # Each step goes through the tables in this order, parents first.
    _excuse_old_gaps(tables)
    _count_hints(tables)
    _excuse_tentative(tables)
    unexplained, steps = _unexplained(tables), _next_steps(target, tables, tables)
    depths = {target: 0}
    for key, below in steps.items():
        depths[key] = depths[below] + 1
    causes, victims = [], {key for key in tables if tables[key].symptoms(Weight.FAULT)}
    spreading: set[str] = set()
    for key in tables:
        signs = _among(tables[key], unexplained[key])
        if any(sign.reaches is None for sign in signs) or not spreading.isdisjoint(tables[key].parents):
            spreading.add(key)
        if signs:
            reached = signs[0].reaches
            way = steps if reached is None else _next_steps(target, tables, {key, *reached})
            causes.append(Cause(key, signs[0], _path(key, way if key in way else steps)))
            victims.update(*(sign.reaches or () for sign in signs))
    causes.sort(key=lambda cause: (-depths[cause.key], cause.key))
    victims = (victims | spreading).intersection(tables) - {cause.key for cause in causes}
    return Diagnosis(tables, causes, victims, depths)


def _unexplained(tables: Mapping[str, InspectedTable]) -> dict[str, set[Symptom]]:
    above: dict[str, set[Symptom]] = {}
    found = {}
    for key, table in tables.items():
        inherited = set[Symptom]().union(*(above[parent] for parent in table.parents))
        faults = table.symptoms(Weight.FAULT)
        found[key] = faults.difference(*(_EXPLAINS[symptom] for symptom in inherited))
        if (inherited and table.can_be_held_back) or Symptom.AUDIT_FAILED in faults:
            found[key].discard(Symptom.BEHIND)
        above[key] = inherited | faults
    return found


def _count_hints(tables: dict[str, InspectedTable]) -> None:
    """Raises a parent's hint to a fault where it explains a fault of the child."""
    unexplained = _unexplained(tables)
    for key in reversed(tables):
        own, parents = unexplained[key], tables[key].parents
        counting = set()
        if own & _BROKEN:
            counting |= {Symptom.DRIFT, Symptom.UNREADABLE}
        if own & (_BROKEN | {Symptom.BEHIND}):
            counting.add(Symptom.UNKNOWN_COLUMN)
        if Symptom.EMPTY in own and not any(tables[parent].has_latest_rows for parent in parents):
            counting.add(Symptom.EMPTY)
        for parent in parents:
            if raised := counting & tables[parent].symptoms(Weight.HINT):
                hints = [sign for sign in tables[parent].signs if sign.symptom in raised]
                tables[parent] = tables[parent].reweighed(Weight.FAULT, hints)
                unexplained[parent] |= raised


def _excuse_old_gaps(tables: dict[str, InspectedTable]) -> None:
    """Lowers a model's gap to a hint if its source has recovered: models lag sources by an interval."""
    after = {key for key, table in tables.items() if table.has_recovered}
    for key, table in tables.items():
        if not after.isdisjoint(table.parents):
            after.add(key)
            gaps = [sign for sign in table.signs if sign.symptom in _SHORT and sign.since]
            tables[key] = table.reweighed(Weight.HINT, gaps)


def _excuse_tentative(tables: dict[str, InspectedTable]) -> None:
    def firm(tables: Mapping[str, InspectedTable]) -> set[tuple[str, Sign]]:
        """The faults that nothing upstream explains. That code changed is no fault in itself."""
        found = _unexplained(tables)
        signs = ((key, s) for key in tables for s in _among(tables[key], found[key] - {Symptom.RELEASE}))
        return {(key, sign) for key, sign in signs if not sign.is_tentative}

    seen = firm(tables)
    for key, table in tables.items() if seen else ():
        if tentative := [sign for sign in table.signs if sign.is_tentative]:
            excused = table.reweighed(Weight.HINT, tentative)
            tables[key] = excused if firm({**tables, key: excused}) == seen else table


def _among(table: InspectedTable, symptoms: Collection[Symptom]) -> list[Sign]:
    """The table's faults that have these symptoms, the most telling first."""
    faults = [sign for sign in table.signs if sign.weight is Weight.FAULT]
    return [sign for symptom in Symptom if symptom in symptoms for sign in faults if sign.symptom is symptom]


def _next_steps(target: str, tables: Mapping[str, InspectedTable], within: Collection[str]) -> dict[str, str]:
    """For each table, the next one on a shortest way down to the target. The nearest come first."""
    steps: dict[str, str] = {}
    queue = [target]
    for key in queue:
        for parent in sorted(tables[key].parents):
            if parent not in steps and parent in within:
                steps[parent] = key
                queue.append(parent)
    return steps


def _path(key: str, steps: Mapping[str, str]) -> list[str]:
    path = [key]
    while path[-1] in steps:
        path.append(steps[path[-1]])
    return path
