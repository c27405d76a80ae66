"""Finds a CSV file's header and separator, by the columns that it is expected to have."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from planner.domain.errors import PlannerError

SEARCHED_LINES: Final = 100
SEPARATORS: Final = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: Sequence[str]
    """A column with no name has the empty one."""

    def is_like_a_row(self, text: str) -> bool:
        """Whether a line above the header has too many values to be passed over as a title."""
        cells = cells_of(text, self.separator)
        filled = sum(1 for cell in cells if cell)
        return len(cells) == len(self.names) and filled > max(2, len(cells) / 2) and text[0] != "#"


def find_header(path: Path, lines: Sequence[str], expected: Collection[str]) -> Header:
    """The first of the lines that name the most of the expected columns."""
    wanted = set(map(folded, expected))
    candidates = (
        Header(number, separator, cells_of(text, separator))
        for number, text in enumerate(lines, 1)
        for separator in SEPARATORS
    )

    def score(header: Header) -> int:
        return len(wanted.intersection(map(folded, header.names)))

    header = max(candidates, key=score)
    if not score(header):
        raise PlannerError(
            f"{path}: no header was found: none of the first {SEARCHED_LINES} lines names a column such as "
            f"{', '.join(list(expected)[:3])}. Add a header, with commas, semicolons, tabs or bars in it."
        )
    below = (cells_of(text, header.separator) for text in lines[header.line :])
    rows = [cells for cells in below if any(cells)]
    # Some programs end each row with a separator, but not the header.
    if len(rows) > 1 and all(cells[len(header.names) :] == [""] for cells in rows):
        return Header(header.line, header.separator, [*header.names, ""])
    return header


def cells_of(text: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return []


def folded(name: str) -> str:
    """`Order ID`, `orderId` and `order_id` are one name."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def spellings(name: str, found: Iterable[str], expected: Collection[str]) -> Iterator[str]:
    """The found names that stand for `name`. Where two expected names fold alike, only an exact one does."""
    rivals = sum(folded(other) == folded(name) for other in expected) > 1
    return (each for each in found if each == name or (not rivals and folded(each) == folded(name)))
