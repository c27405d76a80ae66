"""Reads the SQL that is understood in `before_all`: definitions by name, and harmless statements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Final, NamedTuple

from sqlglot import TokenType, exp, parse_one, tokenize
from sqlglot.errors import SqlglotError


class Sort(StrEnum):
    FUNCTION = "function"
    TABLE = "table"
    NAME = "name"
    """A variable, type or sequence: any mention of the word is a use."""
    SETTING = "setting"
    UNKNOWN = "unknown"
    """A statement that is not understood, and so may define anything."""

    @property
    def reaches_all(self) -> bool:
        return self in (Sort.SETTING, Sort.UNKNOWN)


class Target(NamedTuple):
    """What a statement defines. The names are in lower case, and can hold a `HOLE`."""

    sort: Sort
    schema: str
    name: str

    @property
    def key(self) -> str:
        """A name for messages, such as `function util.tax`."""
        return f"{self.sort} {'.'.join(filter(None, (self.schema, self.name)))}"


HOLE: Final = "*"
"""Stands for a part of a statement that is known only when the statement runs."""
ANYTHING: Final = Target(Sort.UNKNOWN, "", "statement")

_NAME: Final = r"""(?:IF\s+(?:NOT\s+)?EXISTS\s+)?((?:[\w$*-]+|"[^"]+"|`[^`]+`|\[[^]]+]|\.)+)"""
_CREATE: Final = r"\b(?:CREATE|ALTER|DROP)\s+(?:[\w*]+\s+){0,4}?"
_START: Final = r"""(?:^|[;"'}])\s*"""
_PATTERNS: Final = tuple(
    (sort, re.compile(pattern + _NAME, re.IGNORECASE))
    for sort, pattern in (
        (Sort.FUNCTION, _CREATE + r"(?:FUNCTION|MACRO|PROCEDURE|AGGREGATE)\s+(?:TABLE\s+)?"),
        (Sort.TABLE, _CREATE + r"(?:TABLE|VIEW)\s+(?!FUNCTION\b)"),
        (Sort.TABLE, r"\b(?:(?:INSERT|MERGE|REPLACE|COPY)\s+(?:\w+\s+){0,2}?INTO|DELETE\s+FROM)\s+"),
        (Sort.TABLE, _START + r"(?:UPDATE|COPY|TRUNCATE|INSERT\s+OVERWRITE)\s+(?:TABLE\s+)?"),
        (Sort.NAME, _CREATE + r"(?:TYPE|DOMAIN|SEQUENCE|COLLATION)\s+"),
        (Sort.NAME, _START + r"(?:(?:SET|DECLARE)\s+(?:VARIABLE\s+|VAR\s+|@+\s*)|DECLARE\s+)"),
        (
            Sort.SETTING,
            _START + r"(?:(?:RE)?SET|PRAGMA|ALTER\s+SESSION\s+SET)\s+(?:(?:GLOBAL|SESSION|LOCAL)\s+)?+"
            r"(?!VARIABLE\b|VAR\b)",
        ),
    )
)
# Settings of resources, logging and access. Any other can change what every query computes.
_HARMLESS_SETTING: Final = re.compile(
    r"thread|memory|_mem$|timeout|parallel|worker|temp_directory|progress|profil|(^|_)log|cache|checkpoint"
    r"|partitions$|query_tag|query_group|application_name|insertion_order|extension|^role$"
    r"|^(s3|gcs|azure|http)_|secret|password|token|_key"
)
_HARMLESS: Final = re.compile(
    r"(GRANT|REVOKE|COMMENT|ANALY[SZ]E|VACUUM|OPTIMIZE|(FORCE\s+)?(CHECKPOINT|INSTALL)|COMMIT|SHOW|DESCRIBE"
    r"|ATTACH|DETACH|LOCK|NOTIFY|USE\s+(WAREHOUSE|ROLE|SECONDARY)|ALTER\s+(DEFAULT\s+PRIVILEGES|WAREHOUSE)"
    r"|(CREATE|DROP)\s+(OR\s+REPLACE\s+)?((UNIQUE|PERSISTENT|TEMPORARY)\s+)?"
    r"(SCHEMA|DATABASE|INDEX|ROLE|USER|GROUP|SECRET|EXTENSION|WAREHOUSE))\b"
    r"|(LOAD\s+\S+|BEGIN(\s+TRANSACTION)?|START\s+TRANSACTION)?\s*;?$",
    re.IGNORECASE,
)
_LEADING_COMMENTS: Final = re.compile(r"(\s+|--[^\n]*|/\*.*?\*/)*", re.DOTALL)


def targets(statement: str, dialect: str) -> list[Target]:
    """What one statement defines or fills. That is `ANYTHING` unless the statement is understood.

    >>> [each.key for each in targets("CREATE MACRO util.tax(n) AS n * 2", "duckdb")]
    ['function util.tax']
    >>> targets("GRANT SELECT ON t TO reader", "duckdb"), targets("CALL prepare()", "duckdb") == [ANYTHING]
    ([], True)
    """
    statement = without_leading_comments(statement)
    if _HARMLESS.match(statement) or _only_reads(statement, dialect):
        return []
    found = list(_matches(statement))
    has_ctes = statement[:4].upper() == "WITH"
    is_understood = any(start == 0 or has_ctes for start, _ in found)
    named = [t for _, t in found if not (t.sort is Sort.SETTING and _HARMLESS_SETTING.search(t.name))]
    return list(dict.fromkeys(named if is_understood else [*named, ANYTHING]))


def without_leading_comments(text: str) -> str:
    return _LEADING_COMMENTS.sub("", text, count=1).rstrip()


def tidied(text: str, dialect: str) -> str:
    """Without comments and spare blanks, which sqlglot leaves in a statement that it cannot parse."""
    text = without_leading_comments(text)
    word, _, rest = text.partition(" ")
    try:
        tokens = tokenize(rest, dialect)
    except SqlglotError:
        return text
    if any(token.token_type in (TokenType.COMMAND, TokenType.SEMICOLON) for token in tokens):
        return text
    parts, end = [word], -2
    for token in tokens:
        parts.append(" " * (token.start > end + 1) + rest[token.start : token.end + 1])
        end = token.end
    return "".join(parts)


def _matches(statement: str) -> Iterator[tuple[int, Target]]:
    for sort, pattern in _PATTERNS:
        for match in pattern.finditer(statement):
            schema, name = ["", *re.sub(r'["`\[\]]', "", match[1].lower()).split(".")][-2:]
            if name:
                yield match.start(), Target(sort, schema, name)


def _only_reads(statement: str, dialect: str) -> bool:
    """Whether it is a query that calls only functions which sqlglot knows. Others can have effects."""
    if not re.match(r"(SELECT|WITH)\b", statement, re.IGNORECASE):
        return False
    try:
        query = parse_one(re.sub(r"(?i)(FROM\s+|JOIN\s+|\.)\*|\*(?=\.)", r"\1x", statement), dialect=dialect)
    except SqlglotError:
        return False
    return isinstance(query, exp.Query) and not query.find(exp.Anonymous, exp.Into, exp.DML)
