"""Decides whether a value is a secret, from where it came from, its name and its shape."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum
from typing import Final
from urllib.parse import unquote


class Source(Enum):
    """The values are stored in the ledger, so they never change."""

    ENVIRONMENT = "environment variable"
    VARIABLE = "config variable"
    CONNECTION = "connection setting"
    STATEMENT = "statement's setting"
    CONSTANT = "Python constant"


_SHORTEST: Final = 4
_SHORTEST_UNNAMED: Final = 6
_CREDENTIAL: Final = re.compile(
    r"password|passwd|passphrase|secret|credential|private_?key|keyfile_json"
    r"|(?:key|token|salt|pepper|_pwd|pass|auth|authorization|dsn|signature)(?:_?(?:id|v?\d+))?$"
)
_LABEL: Final = re.compile(
    r"(?:^|_)(?:type|dialect|driver|provider|method|mode|format|host|hostname|server|endpoint|port|account"
    r"|user|username|logname|actor|owner|role|warehouse|cluster|project|catalog|database|db|dbname|dataset"
    r"|schema|table|column|region|location|timezone|tz|env|environment|gateway|target|branch|sha|commit"
    r"|home|extensions|(?:sort|unique|partition|primary|foreign|join|dist|cluster)_key)"
    r"(?:_name)?$|^(?:old)?pwd$"
)
_PLACE: Final = re.compile(r"(?:^|_)(?:path|dir|file)$")
_ORDINARY: Final = re.compile(
    r"""
      [A-Za-z][a-z]{,11} | [A-Z]{,12}                   # one word
    | [-+]?\d{1,11}(\.\d+)*                             # a number or a version
    | \d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?                  # a date or a time
    | \d+\ [a-z]+(\ ago)?                               # a period
    | [A-Z][a-z]+/[A-Z][A-Za-z_]+                       # a time zone
    | (%[A-Za-z]|[-/:.T ])+                             # a time format
    | (~|\.\.?|[A-Za-z]:|/[\w.-]+|[a-z_]+(?=/[a-z_/]+$))
      ([/\\][\w. -]*)+ | /[a-z]+                        # a path
    | [\w./-]+\.(duckdb|db|csv|parquet|json|ya?ml|sql)  # a file
    | (s3a?|gs|file|hdfs)://[\w./=*-]+                  # a place in a store
    """,
    re.VERBOSE,
)
_KEY_LIKE: Final = re.compile(r"(?=[^\W_]*\d)(?=[^\W_]*[^\W\d_])[^\W_]{8,}")
_TELLING: Final = re.compile(r"(?i)secret|passw")
_EMBEDDED: Final = re.compile(
    r"(?i)://[^\s:/@]*:([^\s/]+)@|(?:password|passwd|pwd|token|secret|key|sig)=([^\s&;'\"]+)|^bearer (\S+)"
)


def is_secret(source: Source, name: str, value: str) -> bool:
    """A value from outside the project's code is a secret unless it is plainly something else.

    >>> is_secret(Source.ENVIRONMENT, "MIXER", "x7-blue-heron"), is_secret(Source.ENVIRONMENT, "TIER", "prod")
    (True, False)

    A value in the code is one only if its name says so, or it looks like a generated key.

    >>> is_secret(Source.CONSTANT, "STATE", "in_progress"), is_secret(Source.CONSTANT, "MIX", "9f8Ab71c2d")
    (False, True)
    """
    if len(value) < _SHORTEST or value.lower() in ("true", "false", "none", "null") or is_label(name):
        return False
    if is_credential(name):
        return True
    if len(value) < _SHORTEST_UNNAMED:
        return False
    is_one_word = not re.search(r"[\s/]", value)
    if is_one_word and _TELLING.search(value):
        return True
    if _ORDINARY.fullmatch(value):
        return False
    if source in (Source.CONSTANT, Source.STATEMENT):
        return not re.search(r"\s", value) and bool(_KEY_LIKE.search(value))
    return True


def is_credential(name: str) -> bool:
    """For a nested setting, `name` is the path to it, with dots."""
    parts = _parts(name)
    is_about_one = _LABEL.search(parts[-1]) or _PLACE.search(parts[-1])
    return not is_about_one and any(_CREDENTIAL.search(part) for part in parts[-2:])


def is_label(name: str) -> bool:
    """Whether a setting of this name says where or who, as `schema` and `DB_USER` do."""
    last = _parts(name)[-1]
    return bool(_LABEL.search(last)) and not _TELLING.search(last)


def embedded(value: str) -> Iterator[str]:
    """The passwords and tokens inside a URL, a connection string or a header."""
    for match in _EMBEDDED.finditer(value):
        if len(part := match[match.lastindex or 0]) >= _SHORTEST:
            yield from {part, unquote(part)}


def _parts(name: str) -> list[str]:
    """Without the positions in lists."""
    return [part for part in name.lower().replace("-", "_").split(".") if not part.isdigit()] or [""]
