"""What may be said of an error in a pull request, where no value of a row may be quoted.

An engine or a Python model can put a value anywhere in its message, with or without quotes. So only errors
that are known to be about the code keep their text, and the others are reduced to known phrases.
"""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator
from typing import Final

from planner.domain.row_values import may_quote_rows

_OWN_PACKAGES: Final = ("planner", "sqlmesh", "sqlglot")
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
    state = str(getattr(error, "pgcode", None) or getattr(error, "sqlstate", None) or "")
    return not (
        kind.__module__.partition(".")[0] in _OWN_PACKAGES
        or kind.__name__ in _ABOUT_CODE
        or state.startswith(_ABOUT_CODE_STATE)
    )


def _summary(error: BaseException) -> str:
    phrase = _PHRASES.search(str(error))
    return (
        f"{type(error).__name__}{f' ({phrase[0].lower()})' if phrase else ''}. Its text can quote rows, "
        "so it is left out: run `planner apply` in an environment of your own to see it."
    )
