"""Runs read-only queries on one gateway's engine, and words its errors safely."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Final

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter

from planner.domain.errors import UnreadableError
from planner.mesh.project.errors import message_of

logger = logging.getLogger(__name__)

_ABOUT_NAMES: Final = re.compile(
    r"(Binder|Catalog|Parser) Error|(column|relation|function) .* does not exist"
)


_VALUE: Final = re.compile(r"""['"].*['"]|['"].*|(?<![A-Za-z\d])\d[\d.:-]*""")


@dataclass(frozen=True)
class Gateway:
    """A gateway is one engine to read from. Its errors quote row values only if `with_values` is set."""

    adapter: EngineAdapter
    with_values: bool

    @property
    def dialect(self) -> str:
        return self.adapter.dialect

    def fetch(self, query: exp.Query) -> Sequence[tuple[Any, ...]]:
        with self.reading():
            return self.adapter.fetchall(query, quote_identifiers=True)

    def column_names(self, query: exp.Query) -> Sequence[str]:
        with self.reading():
            empty = exp.select("*").from_(query.subquery("result")).limit(0)
            self.adapter.fetchall(empty, quote_identifiers=True)
            cursor = self.adapter.cursor
            if hasattr(cursor, "description"):
                return [column[0] for column in cursor.description]
            # A Spark session's cursor keeps its last DataFrame instead.
            return list(cursor.fetchdf().columns)

    def types(self, table: exp.Table) -> Mapping[str, exp.DataType]:
        with self.reading():
            return self.adapter.columns(table)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            logger.info("A comparison failed", exc_info=True)
            cause = message_of(error).partition("\n")[0].rstrip("!.")
            # An engine quotes the value that it choked on.
            is_safe = self.with_values or _ABOUT_NAMES.match(cause)
            raise UnreadableError(cause if is_safe else _VALUE.sub("...", cause)) from error
