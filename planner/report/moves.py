"""What has moved since a plan was saved, in sentences."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from planner.domain.times import DAWN, DOOM, NEVER, Times, Unit, to_moment
from planner.domain.verdicts import Action
from planner.report.entries import spans
from planner.report.saved import Bound, ModelBound, Pins, to_times

_MOST_NAMES: Final = 8
# As days come due, one of these can turn into another. They end in the same data, and the intervals decide.
_ALIKE: Final = {Action.REUSE, Action.DERIVE, Action.PATCH, Action.REBUILD}


@dataclass(frozen=True, slots=True)
class Pace:
    """How the passing of time adds to a model's work."""

    unit: Unit
    lookback: int = 0
    is_whole: bool = False
    """Whether one new interval has all of it computed again."""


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
            yield f"{what}: {_listed(sorted(names))}."
    for name in _differing(saved.environments, now.environments):
        if now.environments.get(name) is None:
            yield f"The environment {name} is gone, or this is another state."
        else:
            yield f"The environment {name} has taken another plan, or this one already."


def exceeded(saved: Bound, now: Bound, paces: Mapping[str, Pace]) -> Iterator[str]:
    """What the plan would now do, beyond what was approved and what came due."""
    if saved.statements != now.statements:
        yield "The before_all or after_all statements changed."
    if packages := _differing(saved.requirements, now.requirements):
        yield f"Python packages with other versions: {_listed(packages)}."
    for name in sorted(saved.models.keys() | now.models.keys()):
        before, after = saved.models.get(name, ModelBound()), now.models.get(name, ModelBound())
        if before.action != after.action and not {before.action, after.action} <= _ALIKE:
            yield f"{name} was to {_verb(before.action)}, and would now {_verb(after.action)}."
        elif name in paces and (more := _added(before, after) - came_due(before, after, paces[name])):
            dates = [a if a == b else f"{a} to {b}" for a, b in spans(more, paces[name].unit)]
            yield f"{name} would also run for {_listed(dates)}, which was not approved."


def came_due(before: ModelBound, after: ModelBound, pace: Pace) -> Times:
    """The work that time alone has added. A new interval takes its lookback with it."""
    start = to_moment(before.due_from) if before.due_from else DAWN
    if to_times(after.run).end <= start:
        return NEVER
    for _ in range(pace.lookback if before.due_from else 0):
        start = pace.unit.floor(start - 1)
    return _added(before, after) & Times.between(DAWN if pace.is_whole else start, DOOM)


def _added(before: ModelBound, after: ModelBound) -> Times:
    return to_times(after.run) - to_times(before.run)


def _verb(action: Action | None) -> str:
    words = {None: "stay as it is", Action.FORWARD_ONLY: "change forward-only", Action.DROP: "be dropped"}
    return words.get(action, "keep its table" if action is Action.REUSE else "get a new table")


def _differing(saved: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    return sorted(key for key in saved.keys() | now.keys() if saved.get(key) != now.get(key))


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {rest:,} more" if rest > 0 else "")
