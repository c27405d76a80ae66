"""Compiles a query in an empty DuckDB in memory, which can reach no file and no warehouse."""

from __future__ import annotations

from contextlib import closing

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError


def bind(query: exp.Query) -> str | None:
    """Why it does not compile, or None if it does. It is never run."""
    import duckdb

    try:
        with closing(duckdb.connect(config={"enable_external_access": False, "threads": 1})) as connection:
            connection.execute(f"DESCRIBE {query.sql('duckdb', unsupported_level=ErrorLevel.IGNORE)}")
    except (duckdb.Error, SqlglotError) as error:
        cause = str(error).partition("\n")[0].removeprefix("Binder Error: ")
        return cause.split(". ")[0].split(" (use:")[0].rstrip(".!")
    return None
