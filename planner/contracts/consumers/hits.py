"""Works out what a change does to each consumer of the models that it reaches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from planner.analysis.graph import Impact, Impacts
from planner.contracts.consumers.audience import Audience, Read
from planner.contracts.consumers.breaks import Break
from planner.contracts.consumers.versions import pinned
from planner.contracts.rules.findings import Severity
from planner.contracts.rules.registry import Registry
from planner.domain.consumer import Consumer
from planner.domain.verdicts import ColumnChange


@dataclass(frozen=True)
class Hit:
    read: Read
    status: Literal["broken", "changed", "unaffected"] = "unaffected"
    columns: tuple[str, ...] = ()
    rows: bool = False
    reasons: tuple[str, ...] = ()


def hits(
    audience: Audience,
    impacts: Impacts,
    base: Registry | None,
    breaks: Sequence[Break],
    earlier: Sequence[Consumer],
) -> list[Hit]:
    found = {
        (read.consumer.name, read.key): hit
        for read in audience.reads
        if (impact := impacts.by_key.get(read.key)) and (hit := _hit(audience, read, impact, base))
    }
    for read, reason in _reregistered(audience, earlier):
        hit = found.get((read.consumer.name, read.key), Hit(read))
        found[read.consumer.name, read.key] = replace(
            hit, read=read, status="changed", reasons=(*hit.reasons, reason)
        )
    for each in reversed(breaks):
        place = each.read.consumer.name, each.read.key
        hit = found.get(place, Hit(each.read))
        is_broken = hit.status == "broken" or each.severity is Severity.ERROR
        found[place] = replace(
            hit,
            read=each.read if each.read.pin else hit.read,
            status="broken" if is_broken else "changed",
            columns=tuple(dict.fromkeys([*filter(None, [each.column]), *hit.columns])),
            reasons=(each.phrase, *hit.reasons),
        )
    return list(found.values())


def _reregistered(audience: Audience, earlier: Sequence[Consumer]) -> Iterator[tuple[Read, str]]:
    """Editing a consumer's entry along with the model must not keep its owner out of the report."""
    now = {consumer.name: consumer for consumer in audience.consumers}
    for was in earlier:
        current = now.get(was.name)
        if current is None or replace(current, kind=was.kind, url=was.url) != was:
            # The owner to tell is the one who registered it.
            told = replace(current, owner=was.owner) if current else was
            read = next(iter(audience.reads_of(told)), Read(told, ""))
            yield read, f"this change {'edits' if current else 'removes'} its registration"


def _hit(audience: Audience, read: Read, impact: Impact, base: Registry | None) -> Hit | None:
    if impact.new is None:
        return None
    if impact.old is None or impact.is_renamed:
        was = pinned(read.pin, base) if read.pin and base else None
        if was is None or audience.schema.key_of(was.model) == read.key:
            return None
        return Hit(read, "changed", reasons=(f"its version moves from {was.model} to {impact.new.name}",))
    retyped = read.among(edit.name for edit in impact.columns if edit.change is ColumnChange.RETYPED)
    # A name can also pass from one column to another.
    taken = (name for name in impact.gone if name in (impact.origins or ()) or name in impact.reshaped)
    values = read.among(name for name in (*sorted(impact.changed), *taken) if name not in retyped)
    reasons = [
        *_new_version(audience, read, impact),
        *([f"the type of {', '.join(retyped)} changes"] if retyped else []),
        *([f"the values of {', '.join(values)} may change"] if values else []),
        *(["the rows may change"] if impact.rows_changed else []),
    ]
    if not reasons:
        return Hit(read)
    return Hit(read, "changed", (*retyped, *values), impact.rows_changed, tuple(reasons))


def _new_version(audience: Audience, read: Read, impact: Impact) -> Iterator[str]:
    assert impact.old is not None
    for entry in audience.registry.entries.values():
        latest = entry.major(entry.latest)
        if latest and audience.view_of(entry) == read.key and impact.old.kind.is_inlined:
            key = audience.schema.key_of(latest.model)
            if key in impact.model.parents - impact.old.parents:
                yield f"it now gets {latest.label}"
