"""Follows the differences between two catalogs down the graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from planner.analysis.graph.lineage import Graph, Node
from planner.analysis.graph.lineage_search import Route, downstream
from planner.analysis.graph.project_version import ProjectVersion
from planner.analysis.sql import Slot, Table, analyze
from planner.domain.catalog import Catalog, Change
from planner.domain.model import Kind, Model
from planner.operations.drift.catalog import CatalogDifference


@dataclass(frozen=True)
class DriftReach:
    """One difference between two catalogs, and the columns and rows downstream that it reaches."""

    difference: CatalogDifference
    reached: Mapping[Node, Route] = field(default_factory=dict)
    """The nodes downstream that can change with the difference."""
    stars: Sequence[str] = ()
    """For an added column: the direct readers whose star takes it in."""

    @property
    def is_finding(self) -> bool:
        return bool(self.stars) or not self.difference.change.is_addition


def graph_over(models: Mapping[str, Model], *catalogs: Catalog) -> Graph:
    """The lineage graph, in which a source that declares no columns has those that the catalogs list."""
    side = ProjectVersion(models)
    known: dict[str, dict[str, Slot]] = {}
    for catalog in catalogs:
        for key, shape in catalog.items():
            if shape.revision is None and shape.columns and (key not in models or not models[key].columns):
                known.setdefault(key, {}).update({n: Slot(n, type_) for n, type_ in shape.types.items()})
    side.tables.update({key: Table(key, slots) for key, slots in known.items()})
    return Graph(side)


def traced(graph: Graph, differences: Iterable[CatalogDifference]) -> list[DriftReach]:
    """Traces each difference downstream, and drops those that only follow from one further upstream."""
    found = [_trace(graph, difference) for difference in differences]
    echoes = {
        (node, drift.difference.change)
        for drift in found
        for node, route in drift.reached.items()
        if route.by_value
    }
    return [
        drift
        for drift in found
        if (Node(drift.difference.key, drift.difference.column), drift.difference.change) not in echoes
    ]


def _trace(graph: Graph, difference: CatalogDifference) -> DriftReach:
    subject = Node(difference.key, difference.column)
    if difference.change is Change.TABLE_ADDED:
        return DriftReach(difference)
    if difference.change is Change.COLUMN_ADDED:
        reached = _through_stars(graph, subject)
        stars = [node.model for node, route in reached.items() if route.distance == 1]
        return DriftReach(difference, reached, list(dict.fromkeys(stars)))
    reached = downstream(graph, subject)
    if difference.change is Change.COLUMN_DROPPED:
        # A query that names the column fails, even where nothing depends on it.
        for child in graph.children.get(subject.model, ()):
            if subject in graph.mentions(child):
                for node, route in _below(graph, Node(child), Route(False).through(subject, False)).items():
                    reached.setdefault(node, route)
    return DriftReach(
        difference, {node: route for node, route in reached.items() if node.model != subject.model}
    )


def _below(graph: Graph, top: Node, route_to_top: Route) -> dict[Node, Route]:
    return {
        node: Route(False, (*route.via, *route_to_top.via), route.distance + route_to_top.distance)
        for node, route in downstream(graph, top).items()
    }


def _through_stars(graph: Graph, added: Node) -> dict[Node, Route]:
    reached: dict[Node, Route] = {}
    pending = [(added, Route(True))]
    for source, route in pending:
        for child in graph.children.get(source.model, ()):
            for node in _taken_in(graph, child, source):
                if node in reached:
                    continue
                onward = route.through(source, node.column is not None)
                if node.column is None:
                    reached = _below(graph, node, onward) | reached
                else:
                    reached[node] = onward
                    pending.append((node, onward))
    return reached


def _taken_in(graph: Graph, key: str, added: Node) -> list[Node]:
    """The columns and rows of a model that would depend on a new column of its parent."""
    model = graph.models[key]
    query = model.logic.written
    if query is None or added.column is None or model.kind is Kind.AUDIT or not _has_star(query):
        return []
    parent = graph.side.table(added.model)
    columns = {**(parent.columns or {} if parent else {}), added.column: Slot(added.column)}
    wider = Table(added.model, columns)
    meaning = analyze(query, lambda k: wider if k == added.model else graph.side.table(k), model.engine)
    if meaning.obstacle or meaning.columns is None:
        return [Node(key, added.column)]

    def is_read(inputs: Iterable[tuple[str, str | None]]) -> bool:
        return any(table == added.model and slot == added.column for table, slot in inputs)

    found = [Node(key, column.name) for column in meaning.columns if is_read(column.inputs)]
    return [*found, Node(key)] if is_read(meaning.rows.inputs) else found


def _has_star(query: exp.Expr) -> bool:
    stars = (star for star in query.find_all(exp.Star) if not isinstance(star.parent, exp.Count))
    return any(stars) or query.find(exp.Columns) is not None
