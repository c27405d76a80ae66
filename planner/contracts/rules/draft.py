"""Writes a first contract as a document of the Open Data Contract Standard."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, Final

from planner.domain.contract import Contract, ContractColumn, Value

API_VERSION: Final = "v3.1.0"


def document(contract: Contract, description: str = "") -> dict[str, Any]:
    table = {
        "name": contract.name,
        "physicalName": contract.model,
        "properties": [_property(column, contract.grain) for column in contract.columns],
    }
    return _filled(
        apiVersion=API_VERSION,
        kind="DataContract",
        id=contract.name,
        name=contract.name,
        version=str(contract.version),
        status="active",
        description=_filled(purpose=description),
        team=_filled(name=contract.owner),
        schema=[table],
    )


def _property(column: ContractColumn, grain: tuple[str, ...]) -> dict[str, Any]:
    limits = {
        f"exclusive{name.title()}" if bound.is_exclusive else name: _plain(bound.value)
        for name, bound in (("minimum", column.minimum), ("maximum", column.maximum))
        if bound
    }
    accepted = {"validValues": [*map(_plain, column.values or ())]}
    return _filled(
        name=column.name,
        description=column.description,
        logicalType=column.logical_type,
        physicalType=column.type,
        primaryKey=column.name in grain,
        primaryKeyPosition=grain.index(column.name) + 1 if column.name in grain and len(grain) > 1 else None,
        required=column.required or column.name in grain,
        unique=column.unique and grain != (column.name,),
        logicalTypeOptions=limits,
        quality=column.values and [{"metric": "invalidValues", "arguments": accepted, "mustBe": 0}],
    )


def _plain(value: Value) -> object:
    if not isinstance(value, Decimal):
        return value
    return int(value) if value == value.to_integral_value() else float(value)


def _filled(**keys: object) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}
