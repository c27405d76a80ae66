"""Draws a small graph of models in Mermaid, for a pull request's comment."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, TypeVar

from planner.documents.consumers import ConsumerLink
from planner.output import words
from planner.output.escaping import one_line

_Link = TypeVar("_Link", bound=ConsumerLink)

MAX_NODES: Final = 15
MAX_LABEL: Final = 48

# Outlines only, so that the text stays readable in GitHub's light and dark themes.
_STYLES: Final = {
    "red": "stroke:#cf222e,stroke-width:2px",
    "yellow": "stroke:#bf8700,stroke-width:2px",
    "green": "stroke:#2da44e,stroke-width:2px",
    "blue": "stroke:#218bff,stroke-width:2px",
    "dim": "stroke:#8c959f,stroke-dasharray:4 3",
}


@dataclass(frozen=True)
class MermaidNode:
    name: str
    note: str
    style: str
    parents: Sequence[str]


def leaves(links: Sequence[_Link], style: Callable[[_Link], str]) -> list[MermaidNode]:
    """One node for each consumer, in the gravest of its styles."""
    return [
        MermaidNode(
            f"consumer {name}",
            own[0].owner,
            min(map(style, own), key=list(_STYLES).index),
            [link.model for link in own],
        )
        for name, own in words.grouped(links, lambda link: link.name).items()
    ]


def graph(nodes: Sequence[MermaidNode]) -> str:
    """Draws the first `MAX_NODES` nodes and counts the rest. Empty if no edge joins the drawn nodes."""
    ids = {node.name: f"m{number}" for number, node in enumerate(nodes[:MAX_NODES])}
    shown, hidden = nodes[:MAX_NODES], nodes[MAX_NODES:]
    edges = [
        f"{ids[parent]} --> {ids[node.name]}" for node in shown for parent in node.parents if parent in ids
    ]
    if not edges:
        return ""
    lines = [f'{ids[n.name]}["{_label(n.name)}<br>{_label(n.note)}"]:::{n.style}' for n in shown]
    if hidden:
        lines.append(f'more["{_label(words.counted(len(hidden), "more model"))}"]:::dim')
        above = {parent for node in hidden for parent in node.parents}
        edges += [f"{ids[name]} -.-> more" for name in ids if name in above]
    used = {node.style for node in shown} | ({"dim"} if hidden else set())
    styles = [f"classDef {name} {style}" for name, style in _STYLES.items() if name in used]
    return "\n".join(
        ["```mermaid", "flowchart LR", *(f"  {line}" for line in (*lines, *edges, *styles)), "```"]
    )


def _label(text: str) -> str:
    """Mermaid reads HTML, Markdown, formulas and icons in a label, so the rest is written as numbers."""
    text = one_line(text)
    text = text if len(text) <= MAX_LABEL else "..." + text[-MAX_LABEL:]
    # It also takes `direction TB` anywhere in a line for a statement.
    unsafe = r"[^\w .,-]|(?<![^\W_])_|_(?![^\W_])|^[ .-]|(?<=direction) "
    return re.sub(unsafe, lambda found: f"#{ord(found[0])};", text)
