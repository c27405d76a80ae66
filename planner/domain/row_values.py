"""Whether messages may quote the values of rows. They may not while they are meant for a pull request."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Final

_WITHHELD: Final = ContextVar("row_values_withheld", default=False)


@contextmanager
def row_values_withheld() -> Iterator[None]:
    token = _WITHHELD.set(True)
    try:
        yield
    finally:
        _WITHHELD.reset(token)


def may_quote_rows() -> bool:
    return not _WITHHELD.get()
