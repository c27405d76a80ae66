"""Finds the model or column that a user means, and names the tables that no model declares."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Final

from planner.analysis.graph.lineage import Graph, Node
from planner.analysis.graph.lineage_search import columns_read
from planner.domain.errors import PlannerError
from planner.domain.model import Model

_PART: Final = re.compile(r'"((?:[^"]|"")*)"|`([^`]*)`|\[([^\]]*)\]|([^.]+)')
_MOST_LISTED: Final = 12


def parts_of(name: str) -> tuple[str, ...]:
    parts: list[str] = []
    for double, backtick, bracket, bare in _PART.findall(name):
        # BigQuery quotes a whole path at once.
        parts += backtick.split(".") if backtick else [double.replace('""', '"') or bracket or bare]
    return tuple(parts)


def display_names(keys: Iterable[str], models: Mapping[str, Model]) -> dict[str, str]:
    """A model's name as in its MODEL block; a table's without the catalog, where models leave that out."""
    keys = list(keys)
    names = {key: models[key].name for key in keys if key in models}
    implied = {parts_of(key)[0] for key, name in names.items() if len(parts_of(name)) < len(parts_of(key))}
    taken = set(names.values())
    for key in keys:
        if key not in names:
            parts = parts_of(key)
            short = ".".join(parts[1:] if len(parts) == 3 and parts[0] in implied else parts)
            names[key] = key if short in taken else short
            taken.add(names[key])
    return names


def resolve(text: str, graph: Graph) -> Node:
    """`text` is MODEL or MODEL.COLUMN, in any case, and may leave out leading parts that decide nothing."""
    names, parts = display_names(graph.children, graph.models), parts_of(text.strip())
    spellings = {key: (parts_of(name), parts_of(key)) for key, name in names.items()}

    def matches(wanted: Sequence[str], in_full: bool) -> list[str]:
        for fold in (str, str.casefold):
            found = [
                key
                for key, forms in spellings.items()
                for form in (forms if in_full else [forms[1][-len(wanted) :]])
                if wanted and list(map(fold, form)) == list(map(fold, wanted))
            ]
            if found:
                return list(dict.fromkeys(found))
        return []

    for in_full in (True, False):
        for wanted, column in ((parts, None), (parts[:-1], "".join(parts[-1:]))):
            keys = matches(wanted, in_full)
            if len(keys) > 1:
                choices = _either(sorted(names[key] for key in keys))
                raise PlannerError(f"{'.'.join(wanted)} can mean {choices}. Give the whole name.")
            if keys:
                return Node(keys[0], None if column is None else _column(column, keys[0], names, graph))
    raise PlannerError(f"The project has no model or column {text}. {_hint(parts, names, graph)}")


def _column(wanted: str, key: str, names: Mapping[str, str], graph: Graph) -> str:
    declared = graph.columns(key)
    known = columns_read(graph, key) if declared is None else declared
    if wanted in known:
        return wanted
    if same := [name for name in known if name.casefold() == wanted.casefold()]:
        return same[0]
    if declared is None:
        return wanted
    if near := _nearest(wanted, {name: name for name in known}):
        hint = f"Did you mean {_either([f'{names[key]}.{name}' for name in near])}?"
    else:
        more = f" and {len(known) - _MOST_LISTED:,} more" if len(known) > _MOST_LISTED else ""
        hint = f"It has {', '.join(known[:_MOST_LISTED])}{more}."
    raise PlannerError(f"{names[key]} has no column {wanted}. {hint}")


def _hint(parts: Sequence[str], names: Mapping[str, str], graph: Graph) -> str:
    def tails(length: int) -> dict[str, str]:
        return {key: ".".join(parts_of(key)[-length:]) for key in sorted(names)}

    near = []
    if len(parts) > 1:
        for key in _nearest(".".join(parts[:-1]), tails(len(parts) - 1)):
            columns = _nearest(parts[-1], {name: name for name in graph.columns(key) or ()})
            near += [f"{names[key]}.{name}" for name in columns[:1]]
    elif parts:
        columns_of = ((key, graph.models[key].columns or ()) for key in sorted(graph.models))
        near = [f"{names[k]}.{n}" for k, known in columns_of for n in known if n.lower() == parts[0].lower()]
    near = near[:3] or [names[key] for key in _nearest(".".join(parts), tails(len(parts)))]
    return f"Did you mean {_either(near)}?" if near else "Name one as in its MODEL block: schema.model."


def _nearest(wanted: str, spellings: Mapping[str, str]) -> list[str]:
    """The keys of the spellings that are closest, or else of those that contain it."""
    by_spelling: dict[str, list[str]] = {}
    for key, spelling in spellings.items():
        by_spelling.setdefault(spelling.casefold(), []).append(key)
    wanted = wanted.casefold()
    close = get_close_matches(wanted, by_spelling) or [s for s in by_spelling if wanted and wanted in s]
    return [key for spelling in close for key in by_spelling[spelling]][:3]


def _either(choices: Sequence[str]) -> str:
    return choices[0] if len(choices) == 1 else f"{', '.join(choices[:-1])} or {choices[-1]}"
