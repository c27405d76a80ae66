"""Makes text safe to print: no control character or escape in it reaches a terminal."""

from __future__ import annotations

import unicodedata
from typing import Final

_HIDDEN: Final = ("Cc", "Cf", "Cs", "Zl", "Zp")
# The two joiners are part of ordinary words in Persian and Indic scripts, and of emoji.
_KEPT: Final = "\n\u200c\u200d"


def clean(text: str) -> str:
    """`text` with control characters, escapes and direction marks spelled out. Line feeds stay."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if char not in _KEPT and unicodedata.category(char) in _HIDDEN else char
        for char in text.replace("\r\n", "\n")
    )


def one_line(text: str) -> str:
    """Clean text that cannot start a line of its own."""
    first, *rest = text.replace("\r\n", "\n").split("\n")
    return clean(" ".join([first, *filter(None, (line.strip(" \t") for line in rest))]))
