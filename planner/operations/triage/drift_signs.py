"""Finds the changes to tables and columns that can explain what is wrong with one model."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from planner.analysis.graph.lineage import Graph, Node
from planner.analysis.sql import widens
from planner.domain.catalog import Catalog, Change, Shape, parsed_type
from planner.domain.signs import Check, Symptom, Weight
from planner.operations.drift.catalog import CatalogDifference, differences
from planner.operations.drift.reach import traced
from planner.operations.triage.diagnosis import Sign


def earliest(captures: Sequence[Catalog], live: Catalog) -> Catalog:
    """Each table's columns in the oldest capture that has the table's present version."""
    found: dict[str, Shape] = {}
    for catalog in captures:
        for key, shape in catalog.items():
            if key in live and shape.revision == live[key].revision and shape.columns is not None:
                found.setdefault(key, shape)
    return found


@dataclass(frozen=True)
class Baselines:
    """The captured and the declared catalog, with which the live one is compared."""

    captured: Catalog
    declared: Catalog
    is_settled: bool
    """Whether the captures go back to before the time in question."""


def drift_signs(
    graph: Graph, live: Catalog, baselines: Baselines, relevant: Collection[Node]
) -> Iterator[tuple[str, Sign]]:
    """The signs of drift, by table. `relevant` holds the nodes on which the model in question depends."""
    captured, declared = baselines.captured, baselines.declared
    changes = {(each.key, each.column): each for each in differences(captured, live)}
    # A declaration may leave columns out on purpose.
    misfits = {
        (each.key, each.column): each for each in differences(declared, live) if not each.change.is_addition
    }
    reported, path = set(), {node.model for node in relevant}
    for drift in traced(graph, (misfits | changes).values()):
        change = drift.difference
        if not drift.is_finding or change.change is Change.TABLE_DROPPED:
            continue
        place = change.key, change.column
        message = change.message if place in changes else _against_declaration(change)
        if change.change is Change.COLUMN_DROPPED:
            # Its reader fails, and holds up all that follows, whichever columns that needs.
            is_fault = Node(*place) in relevant or any(node.model in path for node in drift.reached)
        elif change.change is Change.COLUMN_ADDED:
            is_fault, message = False, f"{message} A star takes it in."
        elif not any(node in relevant for node in (Node(*place), *drift.reached)):
            is_fault = False
        elif place in changes:
            # Whoever changed the declaration to match knew of it.
            is_fault = not change.is_widening and (place in misfits or change.key not in declared)
        else:
            is_old = baselines.is_settled and change.key in captured
            is_fault = not (
                is_old or change.is_widening or _fits_declaration(change, live[change.key].dialect)
            )
        reported.add(change.key)
        weight, is_narrow = Weight.FAULT if is_fault else Weight.HINT, change.change is Change.TYPE_CHANGED
        reaches = frozenset(node.model for node in drift.reached) if is_fault and is_narrow else None
        yield change.key, Sign(Check.DRIFT, message, Symptom.DRIFT, weight, reaches=reaches)
    for key, shape in live.items():
        if shape.columns is None:
            yield key, Sign(Check.DRIFT, "It does not exist.", Symptom.MISSING, Weight.FAULT)
        elif shape.columns and key not in reported and (key in captured or key in declared):
            source = "captured" if key in captured else "declared"
            yield key, Sign(Check.DRIFT, f"Its columns are as {source}.")


def unknown_columns(
    graph: Graph, key: str, live: Catalog, names: Mapping[str, str]
) -> Iterator[tuple[str, Sign]]:
    """With no declaration and no capture, only a reader's query shows that a source has lost a column."""
    model = graph.models[key]
    undeclared = [
        p for p in model.parents if p in live and not (p in graph.models and graph.models[p].columns)
    ]
    sources = [parent for parent in undeclared if live[parent].revision is None]
    if len(sources) == 1 and (meaning := graph.side.direct(key)) and meaning.unresolved:
        message = f"It has no column {', '.join(sorted(meaning.unresolved))}, which {names[key]} reads."
        yield sources[0], Sign(Check.DRIFT, message, Symptom.UNKNOWN_COLUMN, Weight.HINT)


def _against_declaration(change: CatalogDifference) -> str:
    column = f"{change.table}.{change.column}"
    if change.change is Change.COLUMN_DROPPED:
        return f"{column} is declared, and does not exist."
    return f"{column} is {change.new_type}, and is declared as {change.old_type}."


def _fits_declaration(change: CatalogDifference, dialect: str) -> bool:
    """Whether the declared type holds every value of the actual one, as TEXT does for VARCHAR(20)."""
    return widens(
        parsed_type(change.new_type or "", dialect), parsed_type(change.old_type or "", dialect), dialect
    )
