"""What an approval covers, and where a later plan goes beyond it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from planner.backfill import Backfill, Task
from planner.domain.times import DAWN, NEVER, Times
from planner.domain.verdicts import Action, Category
from planner.reach import Impact
from planner.report.parts import Document

_EFFORT: Final = (Action.REUSE, Action.DERIVE, Action.PATCH, Action.REBUILD)
_SEVERITY: Final = (
    Category.UNAFFECTED,
    Category.METADATA,
    Category.EQUIVALENT,
    Category.NON_BREAKING,
    Category.COLUMN_LEVEL,
    Category.BREAKING,
)
_HARMLESS: Final = _SEVERITY[:3]


class ModelScope(Document):
    category: Category
    action: Action
    code: str | None = None
    """For an edited model: a digest of its query, macros, variables and seed."""
    run: tuple[tuple[int, int], ...] = ()
    """The intervals that it may compute, in milliseconds since 1970, each end excluded."""
    due_from: int | None = None
    """Intervals from here on come due with time, and need no approval."""


Scope = Mapping[str, ModelScope]
"""By model name. A model whose data and table both stay is left out."""


def scope_of(backfill: Backfill, tasks: Mapping[str, Task], lookbacks: Mapping[str, int]) -> Scope:
    scope = {}
    for impact in backfill.impacts:
        model, task = impact.model, tasks.get(impact.model.key, Task())
        action = backfill.recipes[model.key].action
        if impact.category in _HARMLESS and (action is Action.REUSE or not model.kind.has_table):
            continue
        run, due_from = NEVER, None
        if model.is_incremental and action in _EFFORT[1:] and task.missing:
            run, due_from = task.work.run, task.missing.end
            # The next run computes the look-back again, with or without this change.
            for _ in range(lookbacks.get(model.key, 0)):
                due_from = model.unit.floor(due_from - 1)
        scope[model.name] = ModelScope(
            category=impact.category, action=action, code=_code(impact), run=run.ranges, due_from=due_from
        )
    return scope


def excess(needed: Scope, approved: Sequence[Scope]) -> dict[str, str]:
    """For each model that none of the approved scopes covers, a sentence that says what more it needs."""
    found = {}
    for name, need in needed.items():
        given = [scope[name] for scope in approved if name in scope]
        if beyond := _beyond(need, given):
            found[name] = f"{name} {beyond}."
    return found


def _beyond(need: ModelScope, given: Sequence[ModelScope]) -> str | None:
    if not given:
        return f"is {_word(need.category)} ({_word(need.action)}), and was not part of the plan"
    if need.code and all(need.code != each.code for each in given):
        return "has other code than it had in the plan"
    if not _within(need.category, (each.category for each in given), _SEVERITY):
        return f"is now {_word(need.category)}, and was {_word(given[0].category)}"
    if not _within(need.action, (each.action for each in given), _EFFORT):
        return f"now needs {_word(need.action)}, and was planned as {_word(given[0].action)}"
    allowed = Times.union(Times.of(each.run) for each in given)
    history = Times.between(DAWN, max(each.due_from or DAWN for each in given))
    if (Times.of(need.run) & history) - allowed:
        return "must compute intervals that were not in the plan"
    return None


def _within(value: str, given: Iterable[str], ladder: Sequence[str]) -> bool:
    covering = ladder[ladder.index(value) :] if value in ladder else [value]
    return any(each in covering for each in given)


def _code(impact: Impact) -> str | None:
    model = impact.new
    if model is None or (impact.old and model.is_written_like(impact.old)):
        return None
    written = json.dumps([model.source, dict(model.environment), dict(model.seed)], sort_keys=True)
    return hashlib.sha256(written.encode()).hexdigest()[:32]


def _word(value: str) -> str:
    return value.replace("_", "-")
