"""Removes row values from an error's message, for a pull request in which no value may be quoted.

An engine or a Python model can put a value anywhere in its message, with or without quotes. So only errors
that are known to be about the code keep their text, and the others are reduced to known phrases. The class
of an error shows that only if the project's Python had no part in it: Python that has read rows can raise any
class, and can write a row's value into the SQL that an engine then quotes.
"""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Final

from sqlmesh.core.snapshot import Snapshot
from sqlmesh.utils.errors import PythonModelEvalError

from planner.domain.row_values import may_quote_rows

_OWN_PACKAGES: Final = ("planner", "sqlmesh")
_LOADERS: Final = ("sqlmesh.core.loader", "sqlmesh.core.config.loader", "sqlmesh.dbt.loader")
_ABOUT_CODE: Final = frozenset(
    {
        *("BinderException", "CatalogException", "ParserException"),  # DuckDB
        *("AnalysisException", "ParseException"),  # Spark
        *("ImportError", "ModuleNotFoundError", "NameError", "SyntaxError", "RecursionError"),
    }
)
_ABOUT_CODE_STATE: Final = "42"
"""The SQL standard's class of syntax errors and access rule violations."""
_PHRASES: Final = re.compile(
    r"could not (convert|cast|parse)( string)?|duplicate key|out of range|overflow|division by zero"
    r"|invalid input syntax|(not.null|unique|check|primary key|foreign key) constraint|value too long"
    r"|more than one row|out of memory|no space left|timed? ?out|deadlock|permission denied|no files found"
    r"|connection refused|authentication failed|could not translate host name|could not set lock",
    re.IGNORECASE,
)


def without_row_values(message: str, error: BaseException) -> str:
    """`message`, without what it quotes of `error` and of its causes. Outside `planner ci` it stays whole."""
    if may_quote_rows() or any(map(_is_from_loading, causes(error))):
        return message
    for cause in causes(error):
        if _can_quote_rows(cause) and (
            lines := [s for line in str(cause).splitlines() if (s := line.strip())]
        ):
            head, found, tail = message.partition(lines[0].rstrip(".!") or lines[0])
            if found:
                for line in lines[1:]:
                    tail = tail.replace(line, "")
                rest = re.sub(r"\n\s*\n", "\n", tail.lstrip(".!")).rstrip()
                message = f"{head.removesuffix(f'{type(cause).__name__}: ')}{_summary(cause)}{rest}"
    return message


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error, and all that led to it."""
    pending, seen = [error], set()
    while pending:
        if id(each := pending.pop()) not in seen:
            seen.add(id(each))
            yield each
            pending += [cause for cause in (each.__context__, each.__cause__) if cause is not None]


def _is_from_loading(error: BaseException) -> bool:
    """No model has run while the project's files are being read."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") in _LOADERS for frame, _ in frames)


def _can_quote_rows(error: BaseException) -> bool:
    kind = type(error)
    package = kind.__module__.partition(".")[0]
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, PythonModelEvalError) or any(map(_runs_project_code, frames)):
        return True
    if package in _OWN_PACKAGES:
        return False
    state = str(getattr(error, "pgcode", None) or getattr(error, "sqlstate", None) or "")
    is_about_code = (
        package == "sqlglot" or kind.__name__ in _ABOUT_CODE or state.startswith(_ABOUT_CODE_STATE)
    )
    return not is_about_code or any(map(_builds_sql_from_rows, frames))


def _runs_project_code(frame: FrameType) -> bool:
    """SQLMesh runs stored macros and Python models with `exec`, outside any module."""
    return frame.f_code.co_filename == "<string>" and "__name__" not in frame.f_globals


def _builds_sql_from_rows(frame: FrameType) -> bool:
    """Whether the frame works on a Python model, or on a model whose macros can query the engine."""
    snapshot = frame.f_locals.get("snapshot")
    if not isinstance(snapshot, Snapshot) or not snapshot.is_model:
        return False
    model = snapshot.model
    macros = [code.payload for code in model.python_env.values() if code.is_definition]
    return model.is_python or any("engine_adapter" in code for code in macros)


def _summary(error: BaseException) -> str:
    if isinstance(error, PythonModelEvalError):
        # Its text is the whole traceback of the model's own error.
        error = error.__context__ or error
    phrase = _PHRASES.search(str(error))
    return (
        f"{type(error).__name__}{f' ({phrase[0].lower()})' if phrase else ''}. Its text can quote rows, "
        "so it is left out: run `planner apply` in an environment of your own to see it."
    )
