"""The secrets that this process has met, and the one function that takes them out of a text.

`planner.mesh.project.secret_sources` adds them while a project is open. Every report, record, error, progress
line and log line then passes through `redacted`. docs/secrets.md describes the rules.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple
from urllib.parse import quote, quote_plus

from planner.domain.secret_rules import Source, embedded, is_credential, is_secret, looks_generated

MASK: Final = "***"

_DISTINCTIVE: Final = 8
"""A shorter secret is replaced only as a whole word, since it can be part of another by chance."""
_CUT_PIECE: Final = 3
_LONG_PIECE: Final = 16
_ELLIPSIS: Final = re.compile(r"\.\.\.|…")
_UNDECLARED: Final = re.compile(
    r"(?i)(\b(?:password|passwd|pwd|token|secret)=(?=[^\s@&;'\"])|://[^\s:/@]+:(?=[^\s/@]+@))[^\s@&;'\"]+"
)


class Origin(NamedTuple):
    """Where a value came from, and so where today's value can be looked up."""

    source: Source
    name: str

    def __str__(self) -> str:
        return f"the {self.source.value} {self.name}"


@dataclass(frozen=True)
class _Search:
    pattern: re.Pattern[str]
    distinctive: tuple[str, ...]
    generated: tuple[str, ...]
    """The secrets that look like generated keys, in lower case."""


class Secrets:
    """The secrets met so far. None is forgotten, since a report can be drawn after its project is closed."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._origins: dict[str, list[Origin]] = {}
        self._distrusted: set[Origin] = set()
        self._names = {"planner", "sqlmesh"}
        self._queries = ""
        self._search: _Search | None = None
        self._is_stale = False

    def consider(self, origin: Origin, value: str) -> None:
        """Keeps the value if it counts as a secret, and in any case a password that is part of it."""
        value = value.strip()
        source = Source.ENVIRONMENT if origin in self._distrusted else origin.source
        if value in self._origins or is_secret(source, origin.name, value):
            self.add(origin, value)
        for part in embedded(value):
            self.add(None, part)

    def add(self, origin: Origin | None, value: str) -> None:
        if value not in self._origins:
            self._origins[value], self._is_stale = [], True
        if origin and origin not in self._origins[value]:
            self._origins[value].append(origin)
            self._is_stale = True

    def distrust(self, origin: Origin) -> None:
        """Judges the values of a constant as those of an environment variable, from now on."""
        self._distrusted.add(origin)

    def origins(self, value: str) -> list[Origin]:
        return list(self._origins.get(value, ()))

    def allow_names(self, names: Iterable[str]) -> None:
        """A value that is also the name of a schema, a model or a user is never replaced."""
        if new := {name.lower() for name in names} - self._names:
            self._names |= new
            self._is_stale = True

    def allow_queries(self, text: str) -> None:
        """What the project's queries spell out is not replaced, unless it is stored as a credential."""
        self._queries, self._is_stale = text, True

    def redacted(self, text: str) -> str:
        """Also replaces a secret that is escaped, in another case, or cut short."""
        if (search := self._current()) is None:
            return text
        text = search.pattern.sub(MASK, text)
        return _without_pieces(text, search.distinctive)

    def redacted_name(self, name: str) -> str:
        """A column with no alias is named after its value. Only a generated key is never a real name."""
        search = self._current()
        return MASK if search and any(key in name.lower() for key in search.generated) else name

    def replaced(self, text: str, stand_in: Callable[[str], str]) -> str:
        """Replaces only what is written exactly as the secret is, so that it can be put back."""
        if (search := self._current()) is None:
            return text
        return search.pattern.sub(lambda m: stand_in(m[0]) if m[0] in self._origins else m[0], text)

    def __bool__(self) -> bool:
        return self._current() is not None

    def _current(self) -> _Search | None:
        if self._is_stale:
            self._is_stale = False
            hidden = [value for value in list(self._origins) if not self._is_public(value)]
            self._search = _search_for(hidden) if hidden else None
        return self._search

    def _is_public(self, value: str) -> bool:
        if value.lower() in self._names:
            return True
        origins = self._origins[value]
        is_declared = not origins or any(is_credential(origin.name) for origin in origins)
        return not is_declared and (
            value in self._queries or any(value.lower() in name for name in self._names)
        )


SECRETS: Final = Secrets()


def redacted(text: str) -> str:
    return SECRETS.redacted(text)


def redacted_message(text: str) -> str:
    """For an error or a reason, which can also quote a connection string that no project declares."""
    return _UNDECLARED.sub(rf"\1{MASK}", redacted(text))


def _search_for(secrets: Collection[str]) -> _Search:
    forms = sorted({form for secret in secrets for form in _forms(secret)}, key=len, reverse=True)
    distinctive = [form for form in forms if len(form) >= _DISTINCTIVE and not _is_word(form)]
    choices = (
        f"(?i:{re.escape(form)})" if form in distinctive else rf"(?<!\w){re.escape(form)}(?!\w)"
        for form in forms
    )
    generated = tuple(secret.lower() for secret in secrets if looks_generated(secret))
    return _Search(re.compile("|".join(choices)), tuple(distinctive), generated)


def _is_word(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][a-z]{,11}|\d+", text))


def _forms(secret: str) -> Iterator[str]:
    """As it is written in SQL, JSON, Python and a URL, and each long line of it."""
    in_sql = {secret, secret.replace("'", "''"), secret.replace('"', '""')}
    in_sql |= {secret.replace("\\", "\\\\").replace("'", escaped) for escaped in ("''", "\\'")}
    for text in in_sql:
        yield from (
            text,
            repr(text)[1:-1],
            json.dumps(text)[1:-1],
            json.dumps(text, ensure_ascii=False)[1:-1],
        )
    raw = secret.encode(errors="replace")
    yield from (quote(raw), quote(raw, safe=""), quote_plus(raw), " ".join(secret.split()))
    yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= _LONG_PIECE)


def _without_pieces(text: str, secrets: Iterable[str]) -> str:
    """Engines quote a window of a long statement, and mark the cut with dots or not at all."""
    has_dots = bool(_ELLIPSIS.search(text))
    for secret in secrets:
        for cut in reversed(list(_ELLIPSIS.finditer(text))) if has_dots else ():
            before, after = text[: cut.start()], text[cut.end() :]
            if kept := _overlap(after, secret):
                after = MASK + after[kept:]
            if kept := _overlap(before[::-1], secret[::-1]):
                before = before[:-kept] + MASK
            text = before + cut[0] + after
        while len(secret) > _LONG_PIECE and "://" not in secret and secret[:_LONG_PIECE] in text:
            start = text.index(secret[:_LONG_PIECE])
            kept = max(size for size in range(len(secret) + 1) if text.startswith(secret[:size], start))
            text = text[:start] + MASK + text[start + kept :]
    return text


def _overlap(text: str, secret: str) -> int:
    """How much of the start of `text` is the end of the secret, or a part of it that is cut off again."""
    window = _ELLIPSIS.split(text[: len(secret) + 3], maxsplit=1)
    if len(window) > 1 and len(window[0]) >= _DISTINCTIVE and window[0] in secret:
        return len(window[0])
    sizes = range(min(len(secret), len(text)), _CUT_PIECE - 1, -1)
    return next((size for size in sizes if secret.endswith(text[:size])), 0)
