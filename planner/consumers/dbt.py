"""dbt's enforced contracts, versions, deprecation dates and exposures, as contracts and consumers."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import groupby
from typing import Final, Literal

from pydantic import BaseModel

from planner.consumers.consumer import Consumer, Pin
from planner.contracts.contract import Bound, Column, Contract, Metric, Reference, Version
from planner.contracts.registry import Deprecation, Entry, Registry

_NONE: Final = Bound(Decimal(0))


class Constraint(BaseModel):
    type: str
    columns: list[str] = []
    expression: str | None = None
    to: str | None = None
    """For a foreign key: the name of the model or source, as SQLMesh has it."""
    to_columns: list[str] = []


class DbtModel(BaseModel):
    name: str
    version: int | None = None
    latest_version: int | None = None
    model: str
    """As SQLMesh names it."""
    owner: str
    columns: dict[str, str | None] = {}
    """With their types. Only an enforced contract has any, or any constraints."""
    constraints: list[Constraint] = []
    deprecation_date: datetime.date | None = None
    path: str
    line: int | None = None


class Exposure(BaseModel):
    name: str
    owner: str
    kind: str
    url: str | None = None
    refs: list[tuple[str, int | None]] = []
    """Those to a `DbtModel`, each with the version that it names."""
    models: list[str] = []
    path: str
    line: int | None = None


class Declarations(BaseModel):
    """What a dbt project promises, and to whom. It is recorded in this form."""

    format_version: Literal[1] = 1
    models: list[DbtModel] = []
    exposures: list[Exposure] = []

    def registry(self) -> Registry:
        ordered = sorted(self.models, key=lambda model: (model.name, _major(model)))
        entries = {name: _entry([*versions]) for name, versions in groupby(ordered, lambda model: model.name)}
        return Registry(entries, path=next((model.path for model in ordered), "dbt_project.yml"))

    def with_earlier(self, earlier: Declarations | None, names: Collection[str]) -> Declarations:
        """In which the models of these names are as `earlier` declares them."""
        models = [model for model in self.models if model.name not in names]
        models += [model for model in (earlier.models if earlier else ()) if model.name in names]
        return self.model_copy(update={"models": models})

    def consumers(self) -> tuple[Consumer, ...]:
        return tuple(
            Consumer(
                exposure.name,
                exposure.owner,
                pins=tuple(Pin(name, version) for name, version in exposure.refs),
                models=tuple(exposure.models),
                kind=exposure.kind,
                url=exposure.url,
                path=exposure.path,
                line=exposure.line,
            )
            for exposure in self.exposures
        )


def _major(model: DbtModel) -> int:
    """dbt advises making a model its own version 1 when a second is added."""
    return 1 if model.version is None else model.version


def _entry(versions: Sequence[DbtModel]) -> Entry:
    newest = versions[-1]
    latest = next((model for model in versions if model.version == newest.latest_version), newest)
    return Entry(
        newest.name,
        Version(_major(newest)),
        newest.path,
        tuple(map(_contract, versions)),
        latest=_major(latest),
        # dbt has no view: an unversioned `ref` is the latest version's own table.
        view=latest.model,
        deprecations=tuple(
            Deprecation(_major(model), None, model.owner, model.deprecation_date, line=model.line)
            for model in versions
            if model.deprecation_date
        ),
        line=newest.line,
    )


def _contract(model: DbtModel) -> Contract:
    def having(kind: str) -> list[Constraint]:
        return [constraint for constraint in model.constraints if constraint.type == kind]

    required = {name for constraint in having("not_null") for name in constraint.columns}
    unique = [constraint.columns for constraint in having("unique")]
    return Contract(
        model.name,
        Version(_major(model)),
        model.model,
        tuple(
            Column(name, type_, required=name in required, unique=[name] in unique, line=model.line)
            for name, type_ in model.columns.items()
        ),
        model.owner,
        grain=tuple(name for constraint in having("primary_key") for name in constraint.columns),
        references=tuple(
            Reference(tuple(key.columns), key.to, tuple(key.to_columns), model.line)
            for key in having("foreign_key")
            if key.to and len(key.columns) == len(key.to_columns)
        ),
        metrics=tuple(_metrics(model)),
        path=model.path,
        line=model.line,
    )


def _metrics(model: DbtModel) -> Iterator[Metric]:
    for constraint in model.constraints:
        columns = tuple(constraint.columns)
        if constraint.type == "unique" and len(columns) > 1:
            yield Metric("duplicateValues", columns, maximum=_NONE, line=model.line)
        elif constraint.type == "check" and constraint.expression:
            query = f"SELECT COUNT(*) FROM {{object}} WHERE NOT ({constraint.expression})"
            yield Metric("sql", columns, maximum=_NONE, query=query, line=model.line)
