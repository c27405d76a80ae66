"""Gathers all the findings about consumers, versions and deprecations, for a project or for a change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from planner.analysis.graph import Impacts
from planner.analysis.graph.lineage import Graph
from planner.contracts.consumers.audience import Audience
from planner.contracts.consumers.binding import unbound
from planner.contracts.consumers.breaks import breaks, broken_by_change
from planner.contracts.consumers.deprecations import deprecated_reads, removals
from planner.contracts.consumers.hits import Hit, hits
from planner.contracts.consumers.latest import left_behind, moves, stray_views, uncopied_history
from planner.contracts.consumers.migrations import Migration, migration_findings, migrations
from planner.contracts.consumers.names import lost_names
from planner.contracts.rules.findings import ContractFinding
from planner.contracts.rules.registry import Registry
from planner.domain.consumer import Consumer


@dataclass(frozen=True)
class Judgement:
    findings: Sequence[ContractFinding] = ()
    migrations: Sequence[Migration] = ()
    hits: Sequence[Hit] = ()


@dataclass(frozen=True)
class JudgedChange:
    impacts: Impacts
    base: Registry | None
    count_differing: Callable[[Migration], int | None]
    """Counts the rows of production's table in which a migration's two columns differ."""
    left_out: Callable[[str], bool] = lambda _: False
    """Whether the plan leaves out an edit to the model with this key, as `--select-model` can."""
    earlier: Sequence[Consumer] = ()
    """The consumers as they were registered before the change, where that is known."""


def judge_project(audience: Audience, today: date) -> Judgement:
    """Judges the project as it stands, with no change to compare."""
    found = [each.finding(audience.schema.name(each.read.key)) for each in breaks(audience)]
    renames = list(migrations(audience, today))
    return Judgement([*found, *stray_views(audience), *_notices(audience, renames, today)], renames)


def judge_change(audience: Audience, change: JudgedChange, today: date) -> Judgement:
    impacts, schema = change.impacts, audience.schema
    before = Audience(replace(schema, graph=Graph(impacts.before)), audience.registry, audience.consumers)
    broken = [
        *(each for each in breaks(audience, impacts) if not change.left_out(each.read.key)),
        *broken_by_change(before, audience, impacts),
        *unbound(before, audience, impacts),
        *left_behind(audience, impacts),
    ]
    renames = [_measured(each, before, change) for each in _migrations(audience, change, today)]
    findings = [
        *(each.finding(name_in(audience, impacts, each.read.key)) for each in broken),
        *(each for each in stray_views(audience) if not change.left_out(schema.key_of(each.model or ""))),
        *moves(audience, impacts, change.base),
        *uncopied_history(audience, impacts),
        *lost_names(audience, impacts, change.base),
        *removals(audience, impacts, change.base, today),
        *_notices(audience, renames, today),
    ]
    return Judgement(
        list(dict.fromkeys(findings)), renames, hits(audience, impacts, change.base, broken, change.earlier)
    )


def name_in(audience: Audience, impacts: Impacts, key: str) -> str:
    """A model's name, even if the change removes the model."""
    return impacts.by_key[key].model.name if key in impacts.by_key else audience.schema.name(key)


def _notices(audience: Audience, renames: Sequence[Migration], today: date) -> list[ContractFinding]:
    late = (finding for each in renames for finding in migration_findings(each, audience.registry))
    return [*deprecated_reads(audience, today), *late]


def _migrations(audience: Audience, change: JudgedChange, today: date) -> list[Migration]:
    """The open migrations, and the ones that this change finishes, even if it deletes their deprecation."""
    found = {(each.key, each.old.casefold()): each for each in migrations(audience, today)}
    for each in migrations(replace(audience, registry=change.base), today) if change.base else ():
        impact = change.impacts.by_key.get(each.key)
        if each.step == "done" and impact and each.old.casefold() in map(str.casefold, impact.gone):
            found.setdefault((each.key, each.old.casefold()), each)
    return list(found.values())


def _measured(migration: Migration, before: Audience, change: JudgedChange) -> Migration:
    """Stored rows say nothing about a pair of columns that the plan computes anew."""
    pair, impact = (migration.old, migration.new), change.impacts.by_key.get(migration.key)
    is_stored = before.schema.graph.columns(migration.key) and all(
        before.schema.column(migration.key, name) for name in pair
    )
    if not is_stored or (impact and (impact.rows_changed or not impact.changed.isdisjoint(pair))):
        return migration
    old = before.schema.column(migration.key, migration.old) or migration.old
    return replace(migration, differing_rows=change.count_differing(replace(migration, old=old)))
