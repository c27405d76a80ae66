"""The pieces of GitHub's Markdown. All text enters through `code`, `prose` or `fenced`.

Backslashes are not enough: GitHub finds mentions, references, links, emoji and formulas in text after it
has read the escapes. Only code is left alone, so every word that is not plain becomes code.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Final, TypeVar

from planner.output.escaping import clean, one_line

_T = TypeVar("_T")

_WORD: Final = re.compile(r"""([("']*)(.*?)([.,;:?!)"']*)""", re.S)
_PLAIN: Final = re.compile(r"(?!gh-\d|[0-9a-f]{7,}$)(?:[^\W_]+(?:[-'][^\W_]+)*|\d[\d,.]*%?)?", re.I)
_LONGEST_WORD: Final = 500


@dataclass(frozen=True)
class Detail:
    """How much of a report is shown. None stands for no limit."""

    items: int | None = None
    """In one list or table."""
    characters: int | None = None
    """Of one expression or message."""
    diff_lines: int | None = None

    def cut(self, text: str) -> str:
        is_short = self.characters is None or len(text) <= self.characters
        return text if is_short else text[: self.characters] + "..."

    def some(self, items: Sequence[_T]) -> tuple[Sequence[_T], str]:
        """The items to show, and a line that counts the rest."""
        shown = items[: self.items]
        return shown, f"and {len(items) - len(shown):,} more" if len(shown) < len(items) else ""


DETAILS: Final = (
    Detail(),
    Detail(400, 4000, 200),
    Detail(150, 2000, 30),
    Detail(100, 1000, 0),
    Detail(30, 400, 0),
    Detail(8, 200, 0),
    Detail(2, 100, 0),
)
LEAD: Final = Detail(characters=600)
SHORTENED: Final = "*Some detail is left out, to fit the size limit.*"


def fitted(lead: Sequence[str], body: Callable[[Detail], Iterable[str]], limit: int | None) -> str:
    """The most detail that fits in `limit` bytes, and so characters. The first of `lead` always stays."""
    for detail in DETAILS:
        text = blocks([*lead, *body(detail), "" if detail is DETAILS[0] else SHORTENED]) + "\n"
        if limit is None or len(text.encode()) <= limit:
            return text
    shorter = (blocks([*lead[:count], SHORTENED]) + "\n" for count in range(len(lead), 0, -1))
    return next((text for text in shorter if len(text.encode()) <= (limit or 0)), lead[0] + "\n")


def blocks(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def code(text: str) -> str:
    if not (text := one_line(text).strip(" ")):
        return ""
    ticks, padding = "`" * (_longest_ticks(text) + 1), " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def prose(text: str) -> str:
    def word(found: str) -> str:
        parts = _WORD.fullmatch(found) if len(found) <= _LONGEST_WORD else None
        if parts is None:
            return code(found)
        return found if _PLAIN.fullmatch(parts[2]) else parts[1] + code(parts[2]) + parts[3]

    escaped = " ".join(map(word, one_line(text).split()))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(_longest_ticks(text) + 1, 3)
    return f"{fence}{language}\n{clean(text.expandtabs(4))}\n{fence}"


def bullets(items: Sequence[_T], draw: Callable[[_T], str], detail: Detail) -> str:
    shown, rest = detail.some(items)
    return "\n".join("- " + line.replace("\n", "\n  ") for line in (*map(draw, shown), rest) if line)


def sentences(title: str, items: Sequence[str], detail: Detail) -> str:
    listed = bullets(items, lambda item: prose(detail.cut(item)), detail)
    return blocks([f"**{title}**" if title else "", listed]) if items else ""


def table(
    head: Sequence[str], items: Sequence[_T], draw: Callable[[_T], Sequence[str]], detail: Detail
) -> str:
    shown, rest = detail.some(items)
    rows = [head, ["---"] * len(head), *map(draw, shown), *([[rest]] if rest else [])]
    lines = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    return "\n".join(lines) if items else ""


def folded(summary: str, *parts: str) -> str:
    """`summary` is read as HTML, so it holds only the planner's own words."""
    body = blocks(parts)
    return f"<details>\n<summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def heading(sentence: str) -> str:
    return f"### {prose(LEAD.cut(sentence))}"
