"""Stores `before_all` and `after_all` in the ledger, with the origin of each secret in place of its value."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Final

from sqlmesh.core.environment import EnvironmentStatements
from sqlmesh.core.snapshot import Snapshot

from planner.domain.errors import RefusedError
from planner.domain.secret_rules import Source
from planner.domain.secrets import SECRETS, Origin, redacted
from planner.mesh.project.opening import Project
from planner.mesh.project.secret_sources import configured, held_by, note_stored_statements

_SECRETS: Final = "secrets"
"""The key that is added to SQLMesh's JSON. It lists the origins of each numbered gap."""
_GAP: Final = re.compile(r"<planner secret (\d+)>")
# Jinja writes an unset `env_var()` as None.
_UNSET: Final = ("", "None")


def to_keep(project: Project, statements: Iterable[EnvironmentStatements]) -> list[str] | None:
    """None if they hold a secret that could not be looked up again."""
    texts = []
    for each in statements:
        document = _with_gaps(project, each, lambda secret: bool(SECRETS.origins(secret)))
        rest = _GAP.sub("", json.dumps({**document, _SECRETS: None}, ensure_ascii=False))
        if redacted(rest) != rest:
            return None
        texts.append(json.dumps(document) if document[_SECRETS] else each.json())
    return texts


def to_run(
    project: Project, texts: Sequence[str], snapshots: Collection[Snapshot]
) -> list[EnvironmentStatements]:
    """Fills the gaps with today's values. `snapshots` are those of the same release."""
    today, statements = _values_today(project, snapshots), []
    for text in texts:
        if _SECRETS not in (document := json.loads(text)):
            # Earlier versions of the planner kept some secrets in the text, and those may have been rotated.
            document = _with_gaps(
                project,
                EnvironmentStatements.parse_obj(document),
                lambda secret: any(origin in today for origin in SECRETS.origins(secret)),
            )
        statements.append(_filled(project, document, today))
    return statements


def _with_gaps(
    project: Project, statements: EnvironmentStatements, is_known: Callable[[str], bool]
) -> dict[str, Any]:
    """SQLMesh's JSON, with a gap for each secret whose origin is known."""
    note_stored_statements(statements, project.context.configs.values())
    numbers: dict[str, int] = {}

    def gap(secret: str) -> str:
        return f"<planner secret {numbers.setdefault(secret, len(numbers))}>" if is_known(secret) else secret

    document = _mapped(json.loads(statements.json()), lambda part: SECRETS.replaced(part, gap))
    order = list(Source)
    origins = [sorted(SECRETS.origins(secret), key=lambda o: order.index(o.source)) for secret in numbers]
    return {**document, _SECRETS: [[(o.source.value, o.name) for o in each] for each in origins]}


def _filled(project: Project, document: dict[str, Any], today: Mapping[Origin, str]) -> EnvironmentStatements:
    values = []
    for origins in _origins(document):
        origin = next((origin for origin in origins if origin in today), None)
        if origin is None:
            raise RefusedError(
                f"That release's before_all or after_all needs {origins[0]}, which is not set. The ledger "
                "keeps no secrets, so nothing was rolled back. Set it and roll back again, or check out that "
                "release's code and run `planner apply --repair`."
            )
        SECRETS.add(origin, today[origin])
        project.listener.progress(
            f"before_all and after_all get today's value of {origin}, since the ledger keeps no secrets."
        )
        values.append(today[origin])
    if document.pop(_SECRETS, None):
        document = _mapped(document, lambda part: _GAP.sub(lambda gap: values[int(gap[1])], part))
    return EnvironmentStatements.parse_obj(document)


def _origins(document: Mapping[str, Any]) -> list[list[Origin]]:
    return [[Origin(Source(source), name) for source, name in each] for each in document.get(_SECRETS, ())]


def _values_today(project: Project, snapshots: Collection[Snapshot]) -> dict[Origin, str]:
    """A rollback loads no macros, so a Python constant has the value that SQLMesh stored last."""
    context = project.context
    stored = [*(s.node for s in snapshots), *context.state_sync.get_environment_statements("prod")]
    values = {origin: value for origin, value in held_by(stored) if origin.source is Source.CONSTANT}
    # The selected gateway's variables come before those of the others.
    gateway = {
        name: found for name, found in context.config.gateways.items() if name == context.selected_gateway
    }
    values |= dict(configured([*context.configs.values(), context.config.copy(update={"gateways": gateway})]))
    values |= {Origin(Source.ENVIRONMENT, name): value for name, value in os.environ.items()}
    return {origin: value.strip() for origin, value in values.items() if value.strip() not in _UNSET}


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    """Changes each string of SQLMesh's JSON, and each string inside a stored Python value."""
    if isinstance(value, dict) and value.get("kind") == "value" and isinstance(value.get("payload"), str):
        try:
            literal = ast.literal_eval(value["payload"])
        except (ValueError, SyntaxError):
            return value
        changed = _mapped(literal, change)
        return value if changed == literal else {**value, "payload": repr(changed)}
    if isinstance(value, dict):
        return {key: _mapped(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_mapped(inner, change) for inner in value)
    return change(value) if isinstance(value, str) else value
