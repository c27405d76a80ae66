"""Checks consumers' pinned versions against the registry, with no access to the models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date

from planner.analysis.graph import ProjectVersion
from planner.analysis.graph.lineage import Graph
from planner.contracts.consumers.audience import Audience, Read
from planner.contracts.consumers.breaks import Break, breaks
from planner.contracts.consumers.deprecations import deprecated_reads
from planner.contracts.consumers.schema import Schema
from planner.contracts.consumers.versions import Stage, pinned, stage_of
from planner.contracts.rules.findings import ContractFinding, Severity
from planner.contracts.rules.registry import Registry
from planner.domain.consumer import Consumer
from planner.domain.model import Kind, Model


def judge_pins(audience: Audience, today: date) -> list[ContractFinding]:
    """`audience` has the schema that the contracts promise."""
    found = [
        *(each for each in breaks(audience) if each.rule != "model-unknown"),
        *(each for read in audience.reads for each in _of_read(audience, read)),
    ]
    return [
        *(each.finding(audience.schema.name(each.read.key)) for each in found),
        *deprecated_reads(audience, today),
    ]


def unkept_pins(registry: Registry, consumers: Iterable[Consumer]) -> list[ContractFinding]:
    """What the registry alone can tell, in any dialect: the pins, and the columns that are listed."""
    bare = [replace(consumer, query=None) for consumer in consumers]
    promised = {
        each.model: Model(
            each.model, each.model, Kind.EXTERNAL, columns=dict.fromkeys(c.name for c in each.columns)
        )
        for each in registry
        if each.columns
    }
    audience = Audience(Schema(Graph(ProjectVersion(promised)), str, "", ""), registry, bare)
    return [each.finding(each.read.key) for each in breaks(audience) if each.read.pin]


def _of_read(audience: Audience, read: Read) -> Iterator[Break]:
    if read.key not in audience.schema.graph.models:
        phrase = f"reads {audience.schema.name(read.key)}, which no contract covers, so that is not checked"
        yield Break("no-contract", read, phrase, "", severity=Severity.WARNING)
    if read.pin is None or (contract := pinned(read.pin, audience.registry)) is None:
        return
    if stage_of(audience.registry.entries[contract.name], contract) is Stage.PRERELEASE:
        phrase = f"is pinned to {read.pin}, a prerelease"
        yield Break(
            "pin-prerelease", read, phrase, "It can be withdrawn without notice.", None, Severity.WARNING
        )
    if not read.consumer.by_position or read.pin.minor == contract.version.minor:
        return
    promised = audience.schema.graph.columns(read.key) or []
    if read.is_queried and len(read.queried) < len(promised):
        return
    phrase = f"reads {contract.name} by position"
    if not read.listed:
        phrase += f", and {contract.label} may have added or moved columns"
        advice = f"Check it, and pin it to {contract.label} or list its `columns`."
        yield Break("consumer-position", read, phrase, advice, severity=Severity.WARNING)
    elif added := [name for name in promised if name not in read.listed]:
        phrase += f", and {contract.label} also has {', '.join(added)}"
        yield Break("consumer-position", read, phrase, "Adapt it, and list all the columns in their order.")
