"""Finds the values in a statement, and the name that each is given, whatever the dialect.

A parser would not do: SQLGlot reads most statements that set a credential as one opaque command.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

STRING: Final = re.compile(r"'(?:[^']|'')*'|\$\w*\$[^']*?\$\w*\$")
"""A string. What stands between dollar signs and has strings of its own is taken for a block of code."""

_TOKEN: Final = re.compile(
    r"(?P<comment>--[^\n]*|/\*(?s:.*?)\*/)"
    r"|(?:\b[ENR](?='))?(?P<string>'(?:[^']|'')*'|\$\w*\$(?s:.*?)\$\w*\$)"
    r"""|"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<word>\w[\w+/-]*)""",
    re.IGNORECASE,
)
_LINKING_WORDS: Final = ("to", "as", "by")
_ASSIGNMENT: Final = re.compile(r"(?:\(\))?\s*(?:=>?|:=?)?\s*")


class NamedValue(NamedTuple):
    name: str
    """In lower case. It is empty if nothing names the value."""
    value: str
    is_string: bool
    """False where the value could also be an identifier, as in `a = b` and `a = "b"`."""
    is_listed: bool
    """Whether only a comma joins the name to the value, as in `set_config('a', 'b')` and `IN ('a', 'b')`."""
    is_plain: bool
    """Whether the name has no quotes and the value has single ones."""


def settings_in(text: str) -> Iterator[NamedValue]:
    """Also reads JSON, and connection strings with quoted values.

    >>> [each[:2] for each in settings_in("SET a TO $$1$$, b = MAP {'c-d': '2'}") if each.is_string]
    [('a', '1'), ('c-d', '2')]
    """
    name, name_kind, end = "", "", 0
    for token in _TOKEN.finditer(text):
        between, end, kind = text[end : token.start()], token.end(), token.lastgroup or ""
        if kind == "comment":
            yield from settings_in(token[0].lstrip("-/*"))
        if kind == "comment" or (kind == "word" and token[0].lower() in _LINKING_WORDS):
            continue
        value = _unquoted(token[kind]) if kind == "string" else token[kind]
        is_listed = name_kind == "string" and between.strip() == ","
        is_key = re.match(r"\s*:(?!:)", text[end : end + 8])
        if not is_key and (kind != "word" or "=" in between):
            is_named = is_listed or _ASSIGNMENT.fullmatch(between)
            is_plain = name_kind == "word" and token[kind].startswith("'")
            yield NamedValue(name if is_named else "", value, kind == "string", is_listed, is_plain)
        if token[0].startswith("$") and "'" in value:
            yield from settings_in(value)
        name, name_kind = value.lower() if re.fullmatch(r"[\w.-]+", value) else "", kind


def _unquoted(string: str) -> str:
    return string[1:-1] if string.startswith("'") else string.split("$", 2)[2].rsplit("$", 2)[0]
