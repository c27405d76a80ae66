"""Faster forms of the library calls that a plan makes for each model. They give the same results."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import Any, Final

from sqlglot import Dialect, exp
from sqlmesh.utils.cron import CroniterCache
from sqlmesh.utils.pydantic import PydanticModel

from planner.files.cache import pickled
from planner.mesh.compat.patching import patched
from planner.mesh.compat.unread_queries import queries_read_on_demand

_NAMES: Final = (exp.Table, exp.Column, exp.Identifier, exp.DataType)
_LONGEST_NAME: Final = 200
_MOST_KEPT: Final = 20_000


@contextmanager
def shortcuts() -> Iterator[None]:
    with (
        _names_parsed_once(),
        _cron_stepped_once(),
        _private_attributes_read_directly(),
        queries_read_on_demand(),
    ):
        yield


def _names_parsed_once() -> AbstractContextManager[None]:
    """SQLMesh parses the same names of tables and types over and over. Each caller gets a tree of its own."""
    parse, known = Dialect.parse_into, dict[object, bytes]()

    def parse_into(dialect: Dialect, expression_type: Any, sql: str, **options: Any) -> Any:
        if len(sql) > _LONGEST_NAME or expression_type not in _NAMES:
            return parse(dialect, expression_type, sql, **options)
        settings = (dialect.version, dialect.normalization_strategy, *dialect.settings.items())
        if (key := (type(dialect), settings, expression_type, sql, *options.items())) in known:
            return pickle.loads(known[key])
        trees = parse(dialect, expression_type, sql, **options)
        if len(known) < _MOST_KEPT:
            known[key] = pickled(trees)
        return trees

    return patched(Dialect, "parse_into", parse_into)


def _cron_stepped_once() -> AbstractContextManager[None]:
    """Most models share a schedule, which SQLMesh expands anew for each question about it."""
    step, known = CroniterCache.get_next, dict[object, datetime]()

    def get_next(schedule: CroniterCache, estimate: bool = False) -> datetime:
        if estimate:
            return step(schedule, estimate)
        key = (schedule.cron, schedule.tz, schedule.curr.timestamp())
        schedule.curr = known[key] = known.get(key) or step(schedule)
        return schedule.curr

    return patched(CroniterCache, "get_next", get_next)


def _private_attributes_read_directly() -> AbstractContextManager[None]:
    """SQLMesh keeps each model's hashes and columns in such attributes, which pydantic is slow to find."""
    find = PydanticModel.__getattr__  # type: ignore[attr-defined]

    def read(model: PydanticModel, name: str) -> Any:
        try:
            return object.__getattribute__(model, "__pydantic_private__")[name]
        except (AttributeError, KeyError, TypeError):
            pass
        return find(model, name)

    return patched(PydanticModel, "__getattr__", read)
