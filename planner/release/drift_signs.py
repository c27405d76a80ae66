"""Which drift can explain what is wrong with one model."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from planner.impact.lineage import Graph, Node
from planner.release.catalog import Catalog, Change, Difference, Shape, differences
from planner.release.drift import traced
from planner.release.triage import Check, Sign, Symptom, Weight


def earliest(captures: Sequence[Catalog], live: Catalog) -> Catalog:
    """Each table as the oldest of `captures` that has its present version saw it."""
    found: dict[str, Shape] = {}
    for catalog in captures:
        for key, shape in catalog.items():
            if key in live and shape.revision == live[key].revision and shape.columns is not None:
                found.setdefault(key, shape)
    return found


def drift_signs(
    graph: Graph, live: Catalog, captured: Catalog, declared: Catalog, matter: Collection[Node]
) -> Iterator[tuple[str, Sign]]:
    """`matter` holds the lineage nodes on which the model in question depends."""
    changes = differences(captured, live)
    seen = {(change.key, change.column) for change in changes}
    # A declaration may leave columns out on purpose.
    misfits = [
        change
        for change in differences(declared, live)
        if (change.key, change.column) not in seen and not change.change.is_addition
    ]
    said = set()
    for drift in traced(graph, [*changes, *misfits]):
        change = drift.difference
        if not drift.is_finding or change.change is Change.TABLE_DROPPED:
            continue
        said.add(change.key)
        message = change.message if change in changes else _against_declaration(change)
        if drift.stars:
            message = f"{message} A star takes it in."
        if not (Node(change.key, change.column) in matter or any(node in matter for node in drift.reached)):
            # A reader that fails for it holds up all that follows, whichever columns that needs.
            yield (
                change.key,
                Sign(Check.DRIFT, f"{message} It does not reach the model.", Symptom.DRIFT, Weight.HINT),
            )
            continue
        is_old = change not in changes and change.key in captured and change.change is Change.TYPE_CHANGED
        is_mild = change.is_widening or is_old or change.change is Change.COLUMN_ADDED
        yield change.key, Sign(Check.DRIFT, message, Symptom.DRIFT, Weight.HINT if is_mild else Weight.FAULT)
    for key, shape in live.items():
        if shape.columns is None:
            yield key, Sign(Check.DRIFT, "It does not exist.", Symptom.MISSING, Weight.FAULT)
        elif shape.columns and key not in said and (key in captured or key in declared):
            yield (
                key,
                Sign(Check.DRIFT, f"Its columns are as {'captured' if key in captured else 'declared'}."),
            )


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


def _against_declaration(change: Difference) -> str:
    column = f"{change.table}.{change.column}"
    if change.change is Change.COLUMN_DROPPED:
        return f"{column} is declared, and does not exist."
    return f"{column} is {change.new_type}, and is declared as {change.old_type}."
