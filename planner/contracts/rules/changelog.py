"""Reads which versions of which contracts a Markdown changelog has entries for."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Final

from planner.domain.contract import Version

_HIDDEN: Final = re.compile(r"<!--.*?(?:-->|\Z)|^```.*?(?:^```|\Z)", re.S | re.M)
_VERSION: Final = r"(?<![\w.])(v[0-9]+|v?[0-9]+\.[0-9]+(?:\.[0-9]+)?)(?!\w|\.[0-9])"
_ITEM: Final = re.compile(rf"[-*+|\s`\[]*(?:([\w.-]+?)[\s@:|*`\[(]+)?{_VERSION}")


@dataclass
class _Heading:
    depth: int
    names: set[str]
    versions: set[Version]
    mentioned: set[str] = field(default_factory=set)


def versions_in(text: str, names: Collection[str]) -> dict[str, frozenset[Version]]:
    """A version counts in a heading or at the start of a line, for the name beside it or above it.

    One with no such name is for the contracts that its section mentions, or else for all.
    """
    found: dict[str, set[Version]] = {name: set() for name in names}
    spelled = {name.casefold(): name for name in names}
    trail: list[_Heading] = []
    nameless: list[_Heading] = []
    for line in _HIDDEN.sub("", text).splitlines():
        words = (word.strip(".-").rpartition(".")[2] for word in re.findall(r"[\w.-]+", line.casefold()))
        here = {spelled[word] for word in words if word in spelled}
        if heading := re.match(r" {0,3}(#{1,6})\s", line):
            trail = [section for section in trail if section.depth < len(heading[1])]
        above = trail[-1].names if trail else set()
        for section in trail:
            section.mentioned |= here
        item = _ITEM.match(line, heading.end() if heading else 0)
        label = (item[1] or "").casefold() if item else ""
        # `## refunds 1.1` is about a contract that is not registered, and so about none of these.
        is_foreign = bool(label) and not here and label not in ("version", "release")
        if heading:
            # The last one, since a heading may read "1.0 -> 1.1".
            versions = {*filter(None, map(Version.parse, re.findall(_VERSION, line)[-1:]))}
            trail.append(_Heading(len(heading[1]), here or (set() if is_foreign else above), versions))
            if not trail[-1].names and not is_foreign:
                nameless.append(trail[-1])
            owners = trail[-1].names
        else:
            versions = {*filter(None, [Version.parse(item[2])])} if item else set()
            owners = {spelled[label]} if label in spelled else set() if label else above
        for name in owners:
            found[name] |= versions
    for section in nameless:
        for name in section.mentioned or names:
            found[name] |= section.versions
    return {name: frozenset(versions) for name, versions in found.items()}
