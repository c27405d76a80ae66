"""Registries and consumers, in few words."""

from datetime import date

from sqlglot import exp

from planner.analysis.sql import table_key
from planner.contracts.rules.registry import Deprecation, Entry, Registry
from planner.domain.consumer import Consumer, Pin
from planner.domain.contract import Contract, ContractColumn, Version

COLUMNS = ("id", "day", "amount")


def key_of(name):
    return table_key(exp.to_table(name))


def registry(versions=None, *, latest=None, deprecations=(), columns=COLUMNS):
    """Of the one contract `orders`. `versions` gives each version's model."""
    contracts = tuple(
        Contract(
            "orders",
            Version.parse(version),
            model,
            tuple(map(ContractColumn, columns)),
            path=f"{version}.yaml",
        )
        for version, model in (versions or {"1.0": "w.orders"}).items()
    )
    newest = contracts[-1]
    entry = Entry(
        "orders",
        newest.version,
        newest.path,
        contracts,
        latest or newest.version.major,
        None,
        tuple(deprecations),
    )
    return Registry({"orders": entry})


def consumer(pin="orders@1.0", *columns, name="board", **fields):
    return Consumer(name, "finance", (Pin.parse(pin),) if pin else (), columns=columns, **fields)


def notice(day=20, *, major=None, column=None, replaced_by=None):
    return Deprecation(major, column, "analytics", date(2025, 3, day), replaced_by)


def found(judgement):
    return {finding.id: finding.severity.value for finding in judgement.findings}


def statuses(judgement):
    return {hit.read.consumer.name: hit.status for hit in judgement.hits}
