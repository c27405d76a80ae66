"""A contract for the sales of tests/warehouse.py, which their data breaks in known ways."""

import json
import sys
from unittest import mock

import pytest

from planner.cli import main
from tests.warehouse import full

MODELS = {
    "sales": full("SELECT id, day, shop_id, units, price, method FROM src.sales"),
    "shops": full("SELECT DISTINCT shop_id AS id FROM src.sales WHERE shop_id <> 2"),
}
CONTRACT = """\
apiVersion: v3.1.0
kind: DataContract
id: sales
version: 1.10
status: active
schema:
  - name: sales
    quality:
      - {metric: rowCount, mustBeGreaterThan: 1}
      - {type: sql, query: "SELECT MAX(units) FROM {object}", mustBeLessThan: 8}
    properties:
      - {name: id, physicalType: INT, logicalType: integer, primaryKey: true}
      - {name: day, physicalType: DATE, logicalType: date, required: true}
      - {name: shop_id, physicalType: INT, logicalType: integer, relationships: [{to: w.shops.id}]}
      - {name: units, physicalType: INT, logicalType: integer, logicalTypeOptions: {minimum: 1, maximum: 6}}
      - {name: price, physicalType: "DECIMAL(9, 2)", logicalType: number, required: true}
      - name: method
        physicalType: TEXT
        logicalType: string
        logicalTypeOptions: {pattern: '^\\w+$', maxLength: 6}
        quality:
          - {metric: invalidValues, arguments: {validValues: [card, cash]}, mustBe: 0}
          - {metric: nullValues, unit: percent, mustBeLessThan: 60}
slaProperties: [{property: latency, value: 1, unit: d, element: sales.day}]
"""
FILES = {
    "contracts/registry.yml": "sales: {current: 1.10, path: contracts/sales.yml, model: w.sales}\n",
    "contracts/CHANGELOG.md": "## sales 1.10\n",
    "contracts/sales.yml": CONTRACT,
}
FRESH = "2025-03-21 02:00"

_SOLD = [n for n in range(100) if n // 5 != 6]
BREACHES = {
    "range:units": {n for n in _SOLD if n % 7 == 6},
    "not_null:price": {n for n in _SOLD if n % 11 == 4},
    "accepted_values:method": {17},
    "reference:shop_id": {n for n in _SOLD if n % 4 == 2},
}
"""The ids of the sales that fail each check."""
FAILING = set().union(*BREACHES.values())
PASSING = set(_SOLD) - FAILING


def contracts(capfd, *arguments):
    """The status and the two streams of `planner contracts`, run in this process."""
    capfd.readouterr()
    with (
        mock.patch.object(sys, "argv", ["planner", "contracts", *map(str, arguments)]),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return stop.value.code, *capfd.readouterr()


def failures(report):
    return {check["id"]: check["failing_rows"] for check in report["checks"] if check["status"] != "passed"}


def assert_table_is_checked_and_split(warehouse, capfd):
    """On any engine. The models must have been built."""
    common = ("-p", warehouse.root, "--format", "json")
    for _ in range(2):
        status, output, errors = contracts(
            capfd, "check", "sales", "--quarantine", "--execution-time", FRESH, *common
        )
        assert status == 1, errors
    report = json.loads(output)
    assert failures(report) == {check: len(ids) for check, ids in BREACHES.items()}
    assert (report["rows"], report["failing_rows"]) == (95, len(FAILING))
    assert {row[0] for row in warehouse.sql("SELECT id FROM planner_quarantine.sales_passed")} == PASSING
    held = dict(map(tuple, warehouse.sql("SELECT id, _reasons FROM planner_quarantine.sales_quarantined")))
    assert (set(held), held[26]) == (FAILING, "price is NULL; shop_id is not in w.shops.id")
    assert tuple(warehouse.sql("SELECT COUNT(*) FROM w.sales")[0]) == (95,)
    history = json.loads(contracts(capfd, "history", "sales", "--limit", 1, *common)[1])
    assert (history["total"], history["runs"]) == (2, [report])
