"""The scratch database in which files are read."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Final

import duckdb
from sqlglot import exp

from planner.domain.errors import PlannerError

_MEMORY: Final = "2GB"
"""Beyond this, DuckDB spills to the scratch folder."""


class ScratchDatabase:
    """A temporary DuckDB database, with a folder for the files that it reads."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._connection, self.folder = connection, folder
        self._serials = itertools.count()

    def fetch(self, query: str | exp.Expr) -> Sequence[tuple[Any, ...]]:
        text = query if isinstance(query, str) else query.sql("duckdb", identify=True)
        return self._connection.execute(text).fetchall()

    def store(self, kind: str, query: str) -> str:
        """The name of a new `TABLE` or `VIEW` of the query."""
        name = self.new_name()
        self.fetch(f"CREATE {kind} {name} AS {query}")
        return name

    def new_name(self) -> str:
        return f"scratch_{next(self._serials)}"


@contextmanager
def scratch_engine() -> Iterator[ScratchDatabase]:
    with tempfile.TemporaryDirectory(prefix="planner-data-") as folder:
        settings: dict[str, Any] = {
            "temp_directory": str(Path(folder, "spill")),
            "memory_limit": _MEMORY,
            "autoinstall_known_extensions": False,
        }
        with closing(duckdb.connect(config=settings)) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield ScratchDatabase(connection, Path(folder))


@contextmanager
def explained(path: Path, failure: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError, EOFError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise PlannerError(f"{path}: {failure}: {cause.rstrip('.')}. {advice}") from error


def quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")


def literal(text: object) -> str:
    return exp.Literal.string(str(text)).sql("duckdb")
