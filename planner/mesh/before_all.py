"""What a project's `before_all` statements define, and which of those things a model uses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Final

from sqlglot import TokenType, exp, tokenize
from sqlglot.errors import SqlglotError
from sqlmesh.core.environment import EnvironmentNamingInfo, EnvironmentStatements
from sqlmesh.core.model import Model, SqlModel

from planner.mesh.dbt_env import env_vars_in, salted_digest, with_macros
from planner.mesh.python_macros import PythonMacros


class Sort(StrEnum):
    FUNCTION = "function"
    TABLE = "table"
    NAME = "name"
    """A variable, type or sequence: any mention of the word is a use."""
    SETTING = "setting"


_NAME: Final = r"""(?:IF\s+NOT\s+EXISTS\s+)?((?:[\w$-]+|"[^"]+"|`[^`]+`|\[[^]]+]|\.)+)"""
_CREATE: Final = r"\b(?:CREATE|ALTER)\s+(?:\w+\s+){0,4}?"
_START: Final = r"""(?:^|[;"'}])\s*"""
_PATTERNS: Final = tuple(
    (sort, re.compile(pattern + _NAME, re.IGNORECASE))
    for sort, pattern in (
        (Sort.FUNCTION, _CREATE + r"(?:FUNCTION|MACRO|PROCEDURE|AGGREGATE)\s+"),
        (Sort.TABLE, _CREATE + r"(?:TABLE|VIEW)\s+(?!FUNCTION\b)"),
        (Sort.TABLE, r"\b(?:(?:INSERT|MERGE|REPLACE|COPY)\s+(?:\w+\s+){0,2}?INTO|DELETE\s+FROM)\s+"),
        (Sort.TABLE, _START + r"(?:UPDATE|COPY|TRUNCATE|INSERT\s+OVERWRITE)\s+(?:TABLE\s+)?"),
        (Sort.NAME, _CREATE + r"(?:TYPE|DOMAIN|SEQUENCE|COLLATION)\s+"),
        (Sort.NAME, _START + r"(?:(?:SET|DECLARE)\s+(?:VARIABLE\s+|VAR\s+|@+\s*)|DECLARE\s+)"),
        (
            Sort.SETTING,
            _START + r"(?:SET|PRAGMA|ALTER\s+SESSION\s+SET)\s+(?:(?:GLOBAL|SESSION|LOCAL)\s+)?+"
            r"(?!VARIABLE\b|VAR\b)",
        ),
    )
)
# Settings of resources, logging and access. Any other can change what every query computes.
_LEAVES_VALUES_ALONE: Final = re.compile(
    r"thread|memory|_mem$|timeout|parallel|worker|temp_directory|progress|profil|(^|_)log|cache|checkpoint"
    r"|partitions$|query_tag|query_group|application_name|insertion_order|extension|^role$"
    r"|^(s3|gcs|azure|http)_|secret|password|token|_key"
)
_JINJA_AT_RUN_TIME: Final = re.compile(
    r"\b(run_query|statement|execute|adapter|invocation_id|run_started_at|modules|graph|random)\b"
)
_ANY_TIME: Final = "2000-01-01"


@dataclass(frozen=True)
class Definition:
    sort: Sort
    name: str
    """In lower case, with no schema."""
    schema: str
    text: str
    """Every statement that defines or fills it, in order."""

    @property
    def digest(self) -> str:
        return salted_digest(self.name, self.text)

    def is_named_in(self, text: str) -> bool:
        if self.sort is Sort.FUNCTION:
            return bool(re.search(rf"""(?<!\w){re.escape(self.name)}["`\]]?\s*\(""", text))
        return bool(re.search(rf"(?<!\w){re.escape(self.name)}(?!\w)", text))

    def is_table(self, table: exp.Table) -> bool:
        schemas = {self.schema, table.db.lower()} - {""}
        return table.name.lower() == self.name and len(schemas) <= 1


def definitions(
    statements: Sequence[EnvironmentStatements], dialect: str, catalog: str | None
) -> dict[str, Definition]:
    """By a name for messages, such as `function util.tax`."""
    found: dict[str, Definition] = {}
    for text in (text for group in statements for text in _texts(group, dialect, catalog)):
        for sort, pattern in _PATTERNS:
            for match in pattern.finditer(text):
                parts = re.sub(r'["`\[\]]', "", match[1].lower()).split(".")
                schema, name = ["", *parts][-2:]
                if not name or (sort is Sort.SETTING and _LEAVES_VALUES_ALONE.search(name)):
                    continue
                key = f"{sort} {'.'.join(parts[-2:])}"
                found[key] = Definition(sort, name, schema, (found[key].text if key in found else "") + text)
    return found


def used_by(model: Model, defined: Mapping[str, Definition]) -> dict[str, Definition]:
    """What the model uses of `defined`, itself or through another definition."""
    if not defined:
        return {}
    code = [part.sql for part in (*(model.pre_statements_ or ()), *(model.post_statements_ or ()))]
    code += [each.payload for each in model.python_env.values()]
    query, tables = "", [exp.to_table(name) for name in model.depends_on or ()]
    if isinstance(model, SqlModel):
        rendered = model.render_query()
        written = with_macros([model.query_.sql], model.jinja_macros)
        query = "\n".join([*written, rendered.sql(model.dialect, comments=False) if rendered else ""]).lower()
        code += [] if rendered else written
    other = "\n".join(with_macros(code, model.jinja_macros)).lower()

    def is_used(each: Definition) -> bool:
        if each.sort is Sort.SETTING:
            return not model.is_seed
        if each.sort is Sort.TABLE:
            return any(map(each.is_table, tables)) or each.is_named_in(other)
        return each.is_named_in(query) or each.is_named_in(other)

    keys = [key for key, each in defined.items() if is_used(each)]
    for key in keys:
        text = defined[key].text.lower()
        keys += [name for name, each in defined.items() if name not in keys and each.is_named_in(text)]
    return {key: defined[key] for key in keys}


def _texts(group: EnvironmentStatements, dialect: str, catalog: str | None) -> Iterator[str]:
    """Each statement as it will run. One that is known only then comes with all the code that it calls."""
    for statement in group.before_all:
        texts = with_macros([statement], group.jinja_macros) if group.jinja_macros else [statement]
        called = _python_named(texts, group)
        macros = PythonMacros(group.python_env, ("this_env", "runtime_stage"))
        is_jinja = "JINJA_" in statement.upper()
        rendered = None
        # Planning must not run a macro that can do more than return SQL.
        if all(map(macros.is_pure, called)) and not (is_jinja and _JINJA_AT_RUN_TIME.search(" ".join(texts))):
            with suppress(Exception):
                rendered = group.copy(update={"before_all": [statement]}).render_before_all(
                    dialect,
                    catalog,
                    environment_naming_info=EnvironmentNamingInfo(),
                    **dict.fromkeys(("start", "end", "execution_time"), _ANY_TIME),
                )
        if rendered is None:
            code = [group.python_env[name].payload for name in called]
            yield ";".join([*texts, *code, *env_vars_in(texts).values()])
        else:
            yield from (_tidied(text, dialect) for text in rendered)


def _python_named(texts: Iterable[str], group: EnvironmentStatements) -> list[str]:
    """The Python macros and values that the texts name, directly or through another, and the variables."""
    found, pending = [], list(texts)
    for text in pending:
        words = set(re.findall(r"\w+", text.lower()))
        for name, code in sorted(group.python_env.items()):
            if name not in found and (name.lower() in words or name.startswith("__sqlmesh")):
                found.append(name)
                pending.append(code.payload)
    return found


def _tidied(text: str, dialect: str) -> str:
    """Without comments and spare blanks, which sqlglot leaves in a statement that it cannot parse."""
    word, _, rest = text.strip().partition(" ")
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
