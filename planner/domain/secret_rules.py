"""Decides whether a value is a secret, from where it came from, its name and its shape."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum
from typing import Final
from urllib.parse import unquote

from planner.domain.sql_settings import NamedValue, settings_in


class Source(Enum):
    """Where a value can come from. The values are stored in the ledger, so they never change."""

    ENVIRONMENT = "environment variable"
    VARIABLE = "config variable"
    CONNECTION = "connection setting"
    STATEMENT = "statement's setting"
    CONSTANT = "Python constant"


_SHORTEST: Final = 4
_SHORTEST_UNNAMED: Final = 6
_CREDENTIAL: Final = re.compile(
    r"password|passwd|passphrase|secret|credential|private_?key|keyfile_json|^identified$"
    r"|(?:key|token|salt|pepper|_pwd?|pass|auth|authorization|dsn|signature)(?:_?(?:id|v?\d+))?$"
)
_LABEL: Final = re.compile(
    r"(?:^|_)(?:type|dialect|driver|provider|method|mode|format|host|hostname|server|endpoint|port|account"
    r"|user|username|logname|actor|owner|role|warehouse|cluster|project|catalog|database|db|dbname|dataset"
    r"|schema|table|column|region|location|timezone|tz|env|environment|gateway|target|branch|sha|commit"
    r"|home|extensions|(?:sort|unique|partition|primary|foreign|join|dist|cluster)_key)"
    r"(?:_name)?$|^(?:old)?pwd$"
)
_LABEL_VALUE: Final = re.compile(r"(?:\w+://[\w.:-]+/?)|(?!.*(?://|:.*@|\.[a-z]{2,}/))[\w.,@:$~+()/\\ -]+")
"""A name, an address or a path. A URL with more than a host is none of these, and neither is a document."""
_COMMIT: Final = re.compile(r"(?:^|_)(?:sha|commit)$")
_FILE: Final = re.compile(r"[\w./-]+\.(duckdb|db|csv|parquet|json|ya?ml|sql)")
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
    | (s3a?|gs|file|hdfs)://[\w./=*-]+                  # a place in a store
    """,
    re.VERBOSE,
)
_KEY_LIKE: Final = re.compile(r"(?=[^\W_]*\d)(?=[^\W_]*[^\W\d_])[^\W_]{8,}")
_SYLLABLE: Final = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_LONGEST_RANDOM_SYLLABLE: Final = 3
_TELLING: Final = re.compile(r"(?i)secret|passw")
_EMBEDDED: Final = re.compile(
    r"(?i)://[^\s:/@]*:([^\s/]+)@|(?:password|passwd|pwd|token|secret|key|sig)=([^\s&;'\"]+)"
    r"|(?:^|authorization: )bearer ([^\s'\"]+)"
)


def is_secret(source: Source, name: str, value: str) -> bool:
    """A value from outside the project's code is a secret unless it is plainly something else.

    >>> is_secret(Source.ENVIRONMENT, "MIXER", "x7-blue-heron"), is_secret(Source.ENVIRONMENT, "TIER", "prod")
    (True, False)

    A value in the code is one only if its name says so, or it looks like a generated key.

    >>> is_secret(Source.CONSTANT, "STATE", "in_progress"), is_secret(Source.CONSTANT, "MIX", "9f8Ab71c2d")
    (False, True)
    """
    if len(value) < _SHORTEST or value.lower() in ("true", "false", "none", "null") or is_label(name, value):
        return False
    if is_credential(name):
        return True
    if len(value) < _SHORTEST_UNNAMED:
        return False
    is_one_word = not re.search(r"[\s/]", value)
    if is_one_word and _TELLING.search(value):
        return True
    if _FILE.fullmatch(value) or (_ORDINARY.fullmatch(value) and not looks_generated(value)):
        return False
    if source in (Source.CONSTANT, Source.STATEMENT):
        return not re.search(r"\s", value) and bool(_KEY_LIKE.search(value))
    return True


def is_credential(name: str) -> bool:
    """For a nested setting, `name` is the path to it, with dots."""
    parts = _parts(name)
    is_about_one = _LABEL.search(parts[-1]) or _PLACE.search(parts[-1])
    return not is_about_one and any(_CREDENTIAL.search(part) for part in parts[-2:])


def is_label(name: str, value: str) -> bool:
    """Whether a setting says where or who. Its name must say so, and its value must fit.

    >>> is_label("DB_USER", "etl_2"), is_label("HOOK_ENDPOINT", "https://chat.example/T01/xyz")
    (True, False)
    """
    last = _parts(name)[-1]
    if not _LABEL.search(last) or _TELLING.search(last) or not _LABEL_VALUE.fullmatch(value):
        return False
    return bool(_COMMIT.search(last) or _FILE.fullmatch(value)) or not looks_generated(value)


def looks_generated(value: str) -> bool:
    """Whether it holds a long run that changes between capitals, small letters and digits as no words do.

    >>> looks_generated("/Zq7heron91xKw/K7"), looks_generated("/data/SalesReport2024Q1")
    (True, False)
    """
    for run in re.findall(r"[A-Za-z\d]{12,}", value):
        is_long_enough = len(run) >= (16 if run in (run.lower(), run.upper()) else 12)
        if is_long_enough and len(run) < _LONGEST_RANDOM_SYLLABLE * len(_SYLLABLE.findall(run)):
            return True
    return False


def sets_credential(setting: NamedValue) -> bool:
    """Where the syntax leaves doubt that a value is being set, the value must look the part too."""
    if not is_credential(setting.name):
        return False
    return (setting.is_string and not setting.is_listed) or _looks_the_part(setting)


def generated_words(value: str) -> list[str]:
    """The parts of a text that look like generated keys."""
    words = re.findall(r"""[^\s'"]+""", value)
    return [word for word in words if looks_generated(word) and not _FILE.fullmatch(word)]


def embedded(value: str) -> Iterator[str]:
    """The passwords and tokens inside a URL, a connection string, a header or a JSON document."""
    for match in _EMBEDDED.finditer(value):
        if len(part := match[match.lastindex or 0]) >= _SHORTEST:
            yield from dict.fromkeys((part, unquote(part)))
    for setting in settings_in(value.replace("''", "'")):
        if len(setting.value) >= _SHORTEST and is_credential(setting.name) and _looks_the_part(setting):
            yield setting.value


def _looks_the_part(setting: NamedValue) -> bool:
    """Columns are also called `order_key` or `password`, and are compared with one another."""
    if "passw" in setting.name and not re.fullmatch(r"[A-Za-z_]+\d?", setting.value):
        return True
    return bool(_KEY_LIKE.search(setting.value))


def _parts(name: str) -> list[str]:
    """Without the positions in lists."""
    return [part for part in name.lower().replace("-", "_").split(".") if not part.isdigit()] or [""]
