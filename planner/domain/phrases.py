"""Phrases that messages at every layer share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], limit: int | None = None) -> str:
    if limit is None or len(names) <= limit + 1:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit:,} more"


def capitalized(phrase: str) -> str:
    """Unlike `str.capitalize`, it leaves the names in the phrase as they are."""
    return phrase[:1].upper() + phrase[1:]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append, with its leading space. It is empty if no known name is near, in any case."""
    spellings = {each.casefold(): each for each in sorted(known) if each != name}
    near = [spellings[each] for each in get_close_matches(name.casefold(), spellings)]
    return f" Did you mean {' or '.join(near)}?" if near else ""
