"""Assigns models to layers and orders them so that few edges cross. The page turns that into pixels."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import Final, NamedTuple

from fast_sugiyama import from_edges

LIBRARY: Final = "fast-sugiyama"


class LayerSlot(NamedTuple):
    layer: int
    order: int
    """Compares with the orders of the same layer."""


class EdgeRoute(NamedTuple):
    parent: int
    child: int
    stops: list[LayerSlot]
    """The room that it has in each layer between its ends."""


@dataclass(frozen=True, slots=True)
class GraphLayout:
    slots: list[LayerSlot]
    routes: list[EdgeRoute]


def layout(size: int, edges: Iterable[tuple[int, int]]) -> GraphLayout:
    """The nodes are the numbers below `size`. An edge that does not lead to a higher one is left out."""
    forward = sorted({(parent, child) for parent, child in edges if parent < child})
    # The library makes up numbers for its own nodes, which must not be those of nodes without edges.
    joined = sorted({node for edge in forward for node in edge})
    numbers = {node: number for number, node in enumerate(joined)}
    parts = from_edges([(numbers[a], numbers[b]) for a, b in forward], vertex_spacing=1, dummy_vertices=True)

    slots: dict[int, LayerSlot] = {}
    routes, placed = [], 0
    for positions, _, _, segments in sorted(parts, key=lambda part: min(node for node, _ in part[0])):
        heights = sorted({y for _, (_, y) in positions}, reverse=True)
        layers = {y: layer for layer, y in enumerate(heights)}
        across = sorted(positions, key=lambda position: (position[1], position[0]))
        here = {int(node): LayerSlot(layers[y], order) for order, (node, (_, y)) in enumerate(across, placed)}
        placed += len(here)
        slots |= {joined[node]: slot for node, slot in here.items() if node < len(joined)}
        links = [(int(start), int(end)) for start, end in segments or ()]
        onward = dict(links)
        for start, end in (link for link in links if link[0] < len(joined)):
            stops = []
            while end >= len(joined):
                stops.append(here[end])
                end = onward[end]
            routes.append(EdgeRoute(joined[start], joined[end], stops))
    return GraphLayout([slots.get(node, LayerSlot(0, placed + node)) for node in range(size)], sorted(routes))


def licence() -> str:
    """The library's notice, as it is installed. Empty where a packager has moved it elsewhere."""
    return distribution(LIBRARY).read_text("licenses/LICENSE") or ""
