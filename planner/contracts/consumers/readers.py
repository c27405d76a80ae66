"""Finds the models and consumers that still read a version or a column."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from planner.analysis.changes.locate import file_of
from planner.analysis.graph.lineage import Node
from planner.contracts.consumers.audience import Audience


@dataclass(frozen=True, slots=True)
class Reader:
    name: str
    owner: str | None
    is_consumer: bool
    is_certain: bool = True
    """False where it may read any column, and nothing says which it does."""
    path: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        name = f"the consumer {self.name}" if self.is_consumer else self.name
        return f"{name} ({self.owner})" if self.owner else name


def readers(audience: Audience, tables: Collection[str], column: str | None = None) -> list[Reader]:
    """The readers of these tables, or of one of their columns. The tables themselves are left out."""
    found = {reader.name: reader for key in tables for reader in _models(audience, key, tables, column)}
    consumers = {}
    for read in audience.reads:
        is_named = column is None or column.casefold() in map(str.casefold, read.columns)
        if read.key in tables and (is_named or read.is_open):
            each = read.consumer
            is_certain = is_named or read.pin is not None
            consumers[each.name] = Reader(each.name, each.owner, True, is_certain, each.path, each.line)
    return [*found.values(), *consumers.values()]


def _models(audience: Audience, key: str, tables: Collection[str], column: str | None) -> Iterator[Reader]:
    graph = audience.schema.graph
    node = Node(key, column and audience.schema.column(key, column))
    for child in graph.children.get(key, ()):
        if child in tables:
            continue
        model, is_certain, line = graph.models[child], True, None
        if column is not None:
            reads = graph.reads(child)
            line = file_of(model).read(column)
            if key in reads.whole:
                is_certain = line is not None
            elif node.column is None or (node not in reads.everything and node not in graph.mentions(child)):
                continue
        owner = model.settings.get("owner")
        yield Reader(model.name, owner.text if owner else None, False, is_certain, model.path, line)
