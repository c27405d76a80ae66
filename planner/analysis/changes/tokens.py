"""Cuts a model's text into tokens, macros and Jinja included, which no SQL parser takes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Final, NamedTuple

from sqlglot import Dialect

OPENING: Final = frozenset("([{")
CLOSING: Final = frozenset(")]}")


class Token(NamedTuple):
    text: str
    """In lower case; a quoted name without its quotes."""
    line: int
    depth: int
    """How many brackets it lies within. A bracket lies outside itself."""
    quoted: bool = False

    @property
    def bare(self) -> str:
        """Its text if it can be a keyword or punctuation."""
        return "" if self.quoted else self.text


Tokens = Sequence[Token]


@cache
def _pattern(dialect: str) -> re.Pattern[str]:
    tokenizer = (Dialect.get(dialect.partition(",")[0].strip()) or Dialect).tokenizer_class
    inside = r"\\.|''|[^'\\]" if "\\" in tokenizer.STRING_ESCAPES else "''|[^']"
    comments = "|".join(re.escape(mark) for mark in tokenizer.COMMENTS if isinstance(mark, str))
    brackets = r"|\[[^\]\n]*\]" if ("[", "]") in tokenizer.IDENTIFIERS else ""
    return re.compile(
        rf"(?P<skip>[\s\ufeff]+|(?:{comments})[^\n]*|/\*.*?\*/|\{{#.*?#\}}|\{{%.*?%\}})"
        rf"|(?P<name>\"(?:\"\"|[^\"])*\"|`[^`]*`{brackets})"
        rf"|'(?:{inside})*'|\$\$.*?\$\$|@?\w+|::|:=|.",
        re.DOTALL,
    )


def tokenize(text: str, dialect: str = "") -> list[Token]:
    tokens, line, depth = [], 1, 0
    for match in _pattern(dialect).finditer(text):
        found = match.group()
        if match.lastgroup == "name":
            tokens.append(Token(found[1:-1].lower(), line, depth, quoted=True))
        elif match.lastgroup is None:
            # Jinja's branches can leave brackets unbalanced, so each statement starts afresh.
            depth = 0 if found == ";" else max(depth - (found in CLOSING), 0)
            tokens.append(Token(found.lower(), line, depth))
            depth += found in OPENING
        line += found.count("\n")
    return tokens
