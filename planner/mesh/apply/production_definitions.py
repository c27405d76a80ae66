"""Puts production's functions and views back after an apply that ran another `before_all`.

A function that `before_all` defines is one object for all environments, so production's views use a new
definition as soon as an apply starts. Unless that apply ends in a promotion to production, the statements
of production's own `before_all` that define things are run again.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Final

from sqlmesh.core.environment import Environment, EnvironmentStatements

from planner.domain.secrets import redacted
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.unseen.before_all import Definition, definitions, single_statements
from planner.mesh.unseen.before_all_sql import Sort, targets, tidied

_REPLACES_TABLE: Final = re.compile(
    r"CREATE\s+(OR\s+(REPLACE|ALTER)|(\w+\s+)?VIEW)\b|DROP\b|TRUNCATE\b|INSERT\s+OVERWRITE\b"
    r"|DELETE\s+FROM\s+\S+\s*$",
    re.IGNORECASE,
)
_IF_ABSENT: Final = re.compile(r"^CREATE\s+((?:\w+\s+)?(?:MACRO|FUNCTION|VIEW))\s+IF\s+NOT\s+EXISTS\b", re.I)


def put_back(proposal: ProposedPlan) -> list[str]:
    """Returns the warnings for the user. It does not raise, since another error may be on its way."""
    context, plan = proposal.analysis.project.context, proposal.plan
    if not any(group.before_all for group in plan.context_diff.environment_statements):
        return []
    dialect, catalog = context.engine_of(None), context.default_catalog
    try:
        production = context.state_sync.get_environment("prod")
        stored = context.state_sync.get_environment_statements("prod")
        old = definitions(stored, dialect, catalog)
        new = definitions(plan.context_diff.environment_statements, dialect, catalog)
        changed = {key for key in new if key not in old or old[key].text != new[key].text}
        is_unclear = any(not each.is_exact for key, each in new.items() if key in changed)
        repeatable = _repeatable(old, changed, dialect)
        replaced = sorted(key for key in repeatable if key in changed or is_unclear)
        if production is None or not replaced:
            return []
        _define(proposal, production, stored, repeatable)
    except Exception as error:
        return [
            "Production's before_all could not be run again, so its views may use this plan's definitions "
            f"until the next `sqlmesh run`: {redacted(str(error))}"
        ]
    if not plan.is_dev:
        return []
    return [
        f"All environments share what before_all defines ({', '.join(replaced)}), so production's definition "
        f"was put back. The tables of {plan.environment_naming_info.name} are computed with the new one, "
        "and its views use production's."
    ]


def _repeatable(defined: Mapping[str, Definition], changed: set[str], dialect: str) -> set[str]:
    """Leaves out a table that only gathers rows, such as a log, and unknown statements that are the same."""

    def is_repeatable(key: str, each: Definition) -> bool:
        if each.sort is Sort.UNKNOWN:
            return key in changed
        if each.sort is not Sort.TABLE:
            return True
        if each.is_code:
            return key in changed and bool(_REPLACES_TABLE.search(each.text))
        return any(_empties(statement, dialect) for statement in each.statements)

    return {key for key, each in defined.items() if is_repeatable(key, each)}


def _empties(statement: str, dialect: str) -> bool:
    """Whether it replaces or empties a table or view. A function's body can name one too."""
    is_about_tables = all(each.sort is Sort.TABLE for each in targets(statement, dialect))
    return is_about_tables and bool(_REPLACES_TABLE.match(statement))


def _define(
    proposal: ProposedPlan, production: Environment, stored: Sequence[EnvironmentStatements], keys: set[str]
) -> None:
    """Run those of production's statements that define one of `keys`, in their order."""
    context, plan = proposal.analysis.project.context, proposal.plan
    adapter, catalog = context.snapshot_evaluator.adapter, context.default_catalog
    snapshots = {s.name: s for s in context.state_sync.get_snapshots(production.snapshots).values()}
    with adapter.transaction():
        for statement in single_statements(stored):
            if keys.isdisjoint(definitions([statement], adapter.dialect, catalog)):
                continue
            for sql in statement.render_before_all(
                adapter.dialect,
                catalog,
                snapshots=snapshots,
                start=plan.start,
                end=plan.end,
                execution_time=plan.execution_time,
                environment_naming_info=production.naming_info,
                engine_adapter=adapter,
            ):
                plain = tidied(sql, adapter.dialect)
                found = targets(plain, adapter.dialect)
                if _REPLACES_TABLE.match(plain) or any(
                    t.key in keys or t.sort is not Sort.TABLE for t in found
                ):
                    adapter.execute(_IF_ABSENT.sub(r"CREATE OR REPLACE \1", sql))
