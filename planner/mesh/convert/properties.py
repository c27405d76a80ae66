"""Turns a model's MODEL block and Python environment into text that can be compared."""

from __future__ import annotations

import ast
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Final

from sqlglot import exp
from sqlmesh.core import constants as c
from sqlmesh.core.audit import StandaloneAudit
from sqlmesh.core.model import Model, SqlModel
from sqlmesh.core.model.kind import TimeColumn
from sqlmesh.utils.metaprogramming import Executable

from planner.domain.model import Setting
from planner.mesh.compat.private import RESTAMP, Node, is_dbt

_OF_ANY_NODE: Final = (
    "cron",
    "cron_tz",
    "description",
    "dialect",
    "end",
    "owner",
    "project",
    "start",
    "tags",
)
_OF_MODELS: Final = (
    *(
        "allow_partials",
        "clustered_by",
        "column_descriptions_",
        "gateway",
        "grains",
        "grants_",
        "interval_unit",
    ),
    *(
        "optimize_query",
        "partitioned_by",
        "physical_properties_",
        "physical_schema_override",
        "physical_version",
    ),
    *("references", "retention", "session_properties_", "signals", "storage_format", "table_format"),
    *("virtual_environment_mode", "virtual_properties_"),
)
_NAMING_COLUMNS: Final = frozenset(
    {"clustered_by", "columns", "grains", "partitioned_by", "time_column", "unique_key", "updated_at_name"}
)
_VARIABLES: Final = (
    c.SQLMESH_VARS,
    c.SQLMESH_VARS_METADATA,
    c.SQLMESH_BLUEPRINT_VARS,
    c.SQLMESH_BLUEPRINT_VARS_METADATA,
)


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(errors="replace"), digest_size=12).hexdigest()


def members(node: exp.Expr) -> list[exp.Expr]:
    """The parts of a property that can be a list, such as a grain."""
    node = node.unalias().unnest()
    return list(node.expressions) if isinstance(node, exp.Tuple | exp.Array) else [node]


def statements_of(model: Model) -> list[str]:
    """The text of its pre- and post-statements."""
    return [each.sql for each in (*(model.pre_statements_ or ()), *(model.post_statements_ or ()))]


def settings_of(node: Node) -> dict[str, Setting]:
    values = {name: getattr(node, name) for name in _OF_ANY_NODE}
    if node.stamp and not node.stamp.startswith(RESTAMP):
        values["stamp"] = node.stamp
    if not isinstance(node, StandaloneAudit):
        values |= {name.removesuffix("_override").rstrip("_"): getattr(node, name) for name in _OF_MODELS}
        values |= {name.rstrip("_"): value for name, value in node.kind if name != "dialect"}
        values["kind"] = values.pop("name")
        values["physical_schema"] = node.physical_schema_override
    return {
        name: _setting(name, value, node.dialect)
        for name, value in values.items()
        if value is not None and value != [] and value != ""
    }


def environment_of(node: Node) -> dict[str, str]:
    """A digest of each macro, variable and piece of code that can reach the node's data."""
    found = dict(_digests({name: code for name, code in node.python_env.items() if not code.is_metadata}))
    found |= metadata_macros(node)
    if jinja := node.jinja_macros:
        for package, macros in {"": jinja.root_macros, **jinja.packages}.items():
            prefix = f"macro:{package}." if package else "macro:"
            found |= {prefix + name: digest(info.definition) for name, info in macros.items()}
        if is_dbt(node):
            kinds = {"vars": "variable", "refs": "relation", "sources": "relation"}
            for group, kind in kinds.items():
                values = jinja.global_objs.get(group)
                for name, value in values.items() if isinstance(values, dict) else ():
                    found[f"{kind}:{name}"] = digest(json.dumps(value, sort_keys=True, default=str))
        elif jinja.global_objs:
            found["code:jinja"] = digest(jinja.data_hash_values)
    for definition in node.macro_definitions:
        found[f"macro:{definition.name}"] = digest(definition.sql(node.dialect, comments=False))
    return found


def metadata_macros(node: Node) -> dict[str, str]:
    """What its query and statements use of the code that SQLMesh leaves out of a model's version."""
    rest = {name: code for name, code in node.python_env.items() if code.is_metadata}
    if not rest:
        return {}
    texts = [node.query_.sql] if isinstance(node, SqlModel | StandaloneAudit) else []
    if not isinstance(node, StandaloneAudit):
        texts += statements_of(node)
    used: dict[str, Executable] = {}
    while texts:
        words = set(re.findall(r"\w+", texts.pop().lower()))
        for name in [name for name in rest if name.lower() in words]:
            used[name] = rest.pop(name)
            texts.append(used[name].payload)
    if used:
        used |= {name: rest[name] for name in _VARIABLES if name in rest}
    return dict(_digests(used))


def _digests(environment: Mapping[str, Executable]) -> Iterator[tuple[str, str]]:
    for name, code in environment.items():
        if name in _VARIABLES and isinstance(tree := _expression(code.payload), ast.Dict):
            for key, value in zip(tree.keys, tree.values, strict=True):
                yield f"variable:{getattr(key, 'value', '')}", digest(ast.dump(value))
        else:
            yield f"{'macro' if code.is_definition else 'code'}:{name}", digest(code.payload)


def _expression(source: str) -> ast.expr | None:
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError:
        return None


def _setting(name: str, value: object, dialect: str) -> Setting:
    text = _text(value, dialect)
    if name not in _NAMING_COLUMNS:
        return Setting(text)
    parts = [value.column] if isinstance(value, TimeColumn) else value if isinstance(value, list) else [value]
    trees = [part for part in parts if isinstance(part, exp.Expr)]
    columns = tuple(column.name for tree in trees for column in tree.find_all(exp.Column, bfs=False))
    blanked = [
        "?" if isinstance(tree, exp.Column) else tree.transform(_blank).sql(dialect, comments=False)
        for tree in trees
    ]
    return Setting(text, columns, repr((blanked, value.format if isinstance(value, TimeColumn) else None)))


def _blank(node: exp.Expr) -> exp.Expr:
    return exp.Placeholder() if isinstance(node, exp.Column) else node


def _text(value: object, dialect: str) -> str:
    match value:
        case Enum():
            return str(value.value)
        case TimeColumn():
            return value.column.name + (
                f" ({value.format})" if value.format not in (None, "%Y-%m-%d") else ""
            )
        case exp.Column() if not value.table:
            return value.name
        case exp.Expr():
            return value.sql(dialect, comments=False)
        case list() | tuple():
            return ", ".join(_text(item, dialect) for item in value)
        case dict():
            return ", ".join(f"{key} = {_text(item, dialect)}" for key, item in sorted(value.items()))
    return str(value)


def audit_signature(model: Model) -> str:
    """Equal for two versions of a model only if they run the same audits."""
    audits: list[object] = []
    for audit, arguments in model.audits_with_args:
        audits += [audit.name, _text(arguments, model.dialect)]
        if audit.name in model.audit_definitions:
            audits += [audit.query_.sql, audit.skip, audit.blocking, _text(audit.defaults, model.dialect)]
            audits += [[part.sql for part in audit.expressions_ or ()], audit.jinja_macros.data_hash_values]
    # Which of the model's macros and variables its audits use is not recorded.
    return digest(
        audits, [(name, code.payload) for name, code in model.sorted_python_env] if audits else None
    )
