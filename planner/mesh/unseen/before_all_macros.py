"""Finds the SQL in a `before_all` statement whose macros have effects, and so must not run in a plan."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Final

from planner.mesh.unseen.before_all_sql import ANYTHING, HOLE, Target, targets, without_leading_comments

_SQL: Final = re.compile(
    r"(ALTER|ANALY[SZ]E|ATTACH|CALL|CHECKPOINT|COMMENT|COPY|CREATE|DECLARE|DELETE|DO|DROP|EXEC|EXECUTE|GRANT"
    r"|IMPORT|INSERT|INSTALL|LOAD|MERGE|PRAGMA|REFRESH|REPLACE|RESET|REVOKE|SELECT|SET|SHOW|TRUNCATE|UPDATE"
    r"|USE|VACUUM|WITH)\s",
    re.IGNORECASE,
)
_SENDS_SQL: Final = re.compile(
    r"\b(execute|fetch\w+|run_query|statement)\s*\(|\breturn\b(?! None|\s*$)", re.M
)
_ADAPTER_CALL: Final = re.compile(r"adapter\.(\w+)")
_ADAPTER_UNDERSTOOD: Final = re.compile(
    r"execute|fetch\w+|dispatch|dialect|quote|columns|create_schema|commit|transaction|(get|list)_\w+|\w+_exists"
)
_NAMED_RELATION: Final = re.compile(r"""\{\{-?\s*(?:ref|source)\([^)]*?(\w+)["']\s*\)\s*-?}}""")
_JINJA_STRING: Final = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1(\s*[~+])?""", re.DOTALL)
_JINJA_CODE: Final = re.compile(r"\{\{.*?}}|\{%.*?%}", re.DOTALL)
_JINJA_BOUNDARY: Final = re.compile(r"\{%[-+]?\s*(end)?(macro|set|call)\b.*?%}|JINJA_\w+", re.DOTALL)
_PLACEHOLDER: Final = re.compile(r"\{\{.*?}}|@?\{\w*}|%(\(\w+\))?[sd]|(?<![\w@])@\w+(\(.*?\))?", re.DOTALL)


def targets_in_code(templates: Sequence[str], python: Sequence[str], dialect: str) -> list[Target]:
    """What the SQL in the code defines. Code that reaches the engine in another way may define `ANYTHING`.

    >>> code = "def udfs(evaluator): evaluator.engine_adapter.execute(f'CREATE MACRO {schema}.tax() AS 2')"
    >>> [each.key for each in targets_in_code(["@udfs()"], [code], "duckdb")]
    ['function *.tax']
    """
    texts = [
        *(t for each in templates for t in _jinja_texts(each)),
        *(t for c in python for t in _strings(c)),
    ]
    # A function's body can hold semicolons of its own.
    texts = [re.sub(r"(?s)(\$\w*\$).*?\1", lambda body: body[0].replace(";", " "), text) for text in texts]
    parts = (without_leading_comments(part) for text in texts for part in text.split(";"))
    statements = [_PLACEHOLDER.sub(HOLE, part).lstrip(HOLE + " \t\r\n") for part in parts]
    statements = [each for each in statements if _SQL.match(each)]
    found = [target for each in statements for target in targets(each, dialect)]
    code = "\n".join([*templates, *python])
    is_hidden = not statements and _SENDS_SQL.search(code)
    if is_hidden or not all(map(_ADAPTER_UNDERSTOOD.fullmatch, _ADAPTER_CALL.findall(code))):
        found.append(ANYTHING)
    return list(dict.fromkeys(found))


def _jinja_texts(template: str) -> Iterator[str]:
    """The template's own text, and each string in its code but for messages to the log."""
    template = _NAMED_RELATION.sub(r"\1", re.sub(r"(?s)\{#.*?#}", "", template))
    for code in _JINJA_CODE.findall(template):
        if not re.match(r"\W*(do\s+)?(log|print|exceptions)\b", code):
            yield from (text + HOLE * bool(joined) for _, text, joined in _JINJA_STRING.findall(code))
    text = _JINJA_BOUNDARY.sub(";", template)
    yield _JINJA_CODE.sub(lambda code: HOLE if code[0].startswith("{{") else " ", text)


def _strings(code: str) -> Iterator[str]:
    """The strings in Python code, but for docstrings and messages to the log."""
    try:
        pending: list[ast.AST] = [ast.parse(code)]
    except SyntaxError:
        return
    for node in pending:
        match node:
            case ast.Expr(value=ast.Constant()) | ast.Raise() | ast.Call(func=ast.Name(id="print")):
                pass
            case ast.Call(func=ast.Attribute(attr="debug" | "info" | "warning" | "error")):
                pass
            case ast.Constant(value=str()) | ast.JoinedStr() | ast.BinOp(op=ast.Add()):
                yield _spelled(node, pending)
            case _:
                pending += ast.iter_child_nodes(node)


def _spelled(node: ast.AST, others: list[ast.AST]) -> str:
    """A string with a `HOLE` for each part that is computed. Those parts are added to `others`."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(_spelled(part, others) for part in parts)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _spelled(left, others) + _spelled(right, others)
    others.append(node)
    return HOLE
