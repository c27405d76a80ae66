"""Intervals as the documents give them: as ranges of dates, and as counts."""

from __future__ import annotations

from planner.documents.plan import Span
from planner.domain.model import Kind, Model
from planner.domain.times import DAY, Times, Unit, to_datetime


def spans(times: Times, unit: Unit) -> list[Span]:
    form = "%Y-%m-%dT%H:%M:%S" if unit.length and unit.length < DAY else "%Y-%m-%d"
    return [(f"{to_datetime(start):{form}}", f"{to_datetime(end - 1):{form}}") for start, end in times]


def count(model: Model, times: Times) -> int:
    """Views, seeds and audits run no query into a table, and a model that is computed whole counts once."""
    if not model.kind.has_table or model.kind is Kind.SEED:
        return 0
    return times.count(model.unit) if model.is_incremental else int(bool(times))


def counted_spans(model: Model, times: Times) -> list[Span]:
    return spans(times, model.unit) if count(model, times) else []


def unit_name(model: Model) -> str:
    return model.unit.value if model.is_incremental else "run"
