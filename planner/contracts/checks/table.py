"""Checks a model's table in the warehouse against its contract, and quarantines the rows that fail."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache
from typing import Final

from sqlglot import exp

from planner.contracts.checks.findings import UNSPLIT, Assignment, CheckFindings, flaws
from planner.contracts.checks.promises import REASONS, CheckedRows, Subject, judge
from planner.contracts.rules.promises import promises
from planner.contracts.rules.violations import ROW, PromiseScope
from planner.documents.contract_checks import Quarantine
from planner.domain.contract import Reference, TestedTable
from planner.domain.errors import PlannerError
from planner.mesh.features.published_tables import Published, published, replace_tables, table_beside
from planner.mesh.project.errors import explained
from planner.mesh.project.opening import Project

SCHEMA: Final = "planner_quarantine"


def check_table(assignment: Assignment, project: Project, environment: str) -> CheckFindings:
    contract = assignment.contract
    with explained(project.listener):
        source = published(project, environment, contract.model)
    own = TestedTable(source.table, source.types)

    @cache
    def resolve(reference: Reference) -> TestedTable:
        if assignment.is_own(reference):
            return own
        target = published(project, environment, assignment.registry.model_of(reference.target))
        return TestedTable(target.table, target.types)

    schema = assignment.schema_entries(source.types, source.gateway.dialect)
    subject = Subject(PromiseScope(own, assignment.dialect, assignment.now, resolve), source.gateway.fetch)
    judged = judge(subject, promises(contract), flaws=flaws(schema, "column-missing", "column-retyped"))
    found = CheckFindings([*schema, *judged.entries], _shown(source.table), judged.rows, judged.failing_rows)
    if not assignment.quarantine:
        return found
    try:
        with explained(project.listener):
            return replace(found, quarantine=_split(assignment, project, environment, source, judged))
    except PlannerError as error:
        return replace(found, error=str(error))


def _split(
    assignment: Assignment, project: Project, environment: str, source: Published, judged: CheckedRows
) -> Quarantine:
    """The model's own table is left as it is."""
    if not judged.is_complete:
        raise PlannerError(UNSPLIT)
    schema = assignment.into or SCHEMA + ("" if environment.lower() == "prod" else f"__{environment}")
    if not re.fullmatch(r"\w+", schema):
        raise PlannerError(
            f"--into {schema} is not a schema's name. For a table, pass one such as quarantine."
        )
    stem = re.sub(r"\W", "_", assignment.registry.key_of(assignment.contract).replace("@", "_v"))
    passed, held = (
        table_beside(project, source, schema, f"{stem}_{end}") for end in ("passed", "quarantined")
    )
    rows = judged.query.select(*(exp.column(name, ROW, quoted=True) for name in source.types))
    replace_tables(
        source,
        {
            held: rows.select(exp.alias_(judged.reasons, REASONS)).where(judged.fails),
            passed: rows.where(exp.case().when(judged.fails, "1").else_("0").eq(0)),
        },
    )
    kept, set_aside = (source.gateway.fetch(exp.select("COUNT(*)").from_(t))[0][0] for t in (passed, held))
    if (kept + set_aside, set_aside) != (judged.rows, judged.failing_rows):
        raise PlannerError(
            f"{_shown(source.table)} changed during the check, so {_shown(passed)} cannot be relied on. "
            "Check it again, while nothing writes to it."
        )
    return Quarantine(
        passed=_shown(passed), passed_rows=kept, quarantined=_shown(held), quarantined_rows=set_aside
    )


def _shown(table: exp.Table) -> str:
    return ".".join(filter(None, (table.db, table.name)))
