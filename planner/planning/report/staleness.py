"""A saved plan is stale if something has moved since. This module names each such thing in a sentence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Final

from planner.documents.approval import Cadence
from planner.documents.saved_plan import ApprovedWork, Pins
from planner.domain.phrases import listed
from planner.planning.approval_scope import excess

_MOST_NAMES: Final = 8


def foreign(saved: Pins, now: Pins) -> str | None:
    """Why the plan belongs elsewhere."""
    was, here = saved.origin, now.origin
    if was.project != here.project:
        return f"It was made for another project: {was.project or 'one with no name'}."
    if saved.models and now.models and not saved.models.keys() & now.models.keys():
        return "It was made for another project: none of its models is in this one."
    if was.gateway != here.gateway:
        return f"It was made for the gateway {was.gateway}, and this is {here.gateway}. Check --gateway."
    if was.warehouse != here.warehouse:
        return "It was made for another warehouse: the gateway's connection points elsewhere."
    if was.state != here.state:
        return "It was made for another state: the gateway's state connection or state schema differs."
    return None


def moved(saved: Pins, now: Pins) -> Iterator[str]:
    shared = saved.models.keys() & now.models.keys()
    edited = {name for name in shared if saved.models[name].data != now.models[name].data}
    externals = _differing(saved.external_models, now.external_models)
    described = {*_differing(saved.models, now.models)} & shared - edited
    if edited or externals:
        described = {name for name in described if saved.models[name].inputs == now.models[name].inputs}
    for what, names in (
        ("Models edited", edited),
        ("Models with other metadata or audits", described),
        ("Models added", now.models.keys() - shared),
        ("Models removed", saved.models.keys() - shared),
        ("External models changed", externals),
        ("Changed in planner.yaml", _differing(saved.settings, now.settings)),
        ("Changed in SQLMesh's config", _differing(saved.config, now.config)),
    ):
        if names:
            yield f"{what}: {listed(sorted(names), _MOST_NAMES)}."
    for name in _differing(saved.environments, now.environments):
        if now.environments.get(name) is None:
            yield f"The environment {name} is gone, or this is another state."
        else:
            yield f"The environment {name} has taken another plan, or this one already."


def exceeded(saved: ApprovedWork, now: ApprovedWork, paces: Mapping[str, Cadence]) -> Iterator[str]:
    """What the plan would now do, beyond what was approved and what came due."""
    if saved.statements != now.statements:
        yield "The before_all or after_all statements changed."
    if packages := _differing(saved.requirements, now.requirements):
        yield f"Python packages with other versions: {listed(packages, _MOST_NAMES)}."
    names = sorted(saved.models.keys() | now.models.keys())
    needed, approved = ({name: bound.scope(name) for name in names} for bound in (now, saved))
    yield from excess(needed, [approved], paces).values()


def _differing(saved: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    return sorted(key for key in saved.keys() | now.keys() if saved.get(key) != now.get(key))
