"""Which of a table's rows belong to some intervals."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp
from sqlmesh.core.model import Model
from sqlmesh.utils.date import make_inclusive

from planner.domain.times import Times
from planner.queries.axis import any_of


def during(model: Model, types: Mapping[str, exp.DataType], times: Times) -> exp.Expr:
    """The filter that SQLMesh puts on a batch. That of `queries.within` may keep more."""
    assert model.time_column is not None
    tests: list[exp.Expr] = []
    for start, end in times:
        bounds = make_inclusive(start, end, model.dialect)
        low, high = (model.convert_to_time_column(bound, dict(types)) for bound in bounds)
        tests.append(model.time_column.column.between(low, high))
    return any_of(tests) if tests else exp.false()
