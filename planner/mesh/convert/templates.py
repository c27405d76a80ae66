"""Decides whether one rendering of a query or statement stands for all that it can ever render to.

That holds when its macros and Jinja use nothing that changes between runs, except times that they
put into the SQL as they are.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Final

from jinja2 import meta, nodes
from sqlglot import exp
from sqlmesh.core import dialect as d
from sqlmesh.core.macros import macro
from sqlmesh.utils.jinja import ENVIRONMENT

from planner.mesh.compat.private import Node, is_dbt
from planner.mesh.convert import dbt_jinja
from planner.mesh.convert.python_macros import TIME_VARIABLE, PythonMacros

_RUNTIME_VARIABLES: Final = frozenset(
    {"batch_index", "engine_adapter", "model_kind_name", "runtime_stage", "schemas", "selected_models"}
    | {"resolve_template", "snapshot", "snapshot_table_exists", "this_env", "this_model", "views"}
)
# Built-in macros that evaluate their first argument and place the others.
_CONDITIONAL: Final = frozenset({"if", "where", "join", "with", "group_by", "having", "order_by", "limit"})
_PLACING: Final = frozenset({"and", "or", "date_spine", "each", "safe_add", "safe_div", "safe_sub"})
_JINJA_GLOBALS: Final = frozenset(
    {
        "blueprint_var",
        "caller",
        "default_catalog",
        "dict",
        "gateway",
        "kwargs",
        "namespace",
        "range",
        "var",
        "varargs",
    }
)


def obstacle(node: Node, expression: exp.Expr, enumerated: Collection[str] = ()) -> str | None:
    """What makes a rendering of `expression` a mere sample. The caller tries each value of `enumerated`."""
    macros = PythonMacros(node.python_env, enumerated)
    unknown = _RUNTIME_VARIABLES.difference(enumerated)
    if isinstance(expression, d.Jinja):
        return next(_jinja_obstacles(node, expression.name, macros, enumerated), None)
    return next(_macro_obstacles(expression, node.macro_definitions, macros, unknown), None)


def _macro_obstacles(
    expression: exp.Expr, definitions: Sequence[d.MacroDef], macros: PythonMacros, unknown: frozenset[str]
) -> Iterator[str]:
    timed: set[str] = set()
    placing = {m.name.lower() for m in definitions if not m.expression.find(d.MacroFunc)}
    for tree in (*definitions, expression):
        for node in tree.find_all(d.MacroFunc, d.MacroVar):
            name = _name(node)
            if name in unknown:
                yield f"@{name}, which is only known at run time"
            elif name in macros and isinstance(node, d.MacroFunc) and not macros.is_pure(name):
                yield f"the Python macro @{name}, which uses more than its arguments"
            if name in timed or _is_time(node, macros):
                if isinstance(tree, d.MacroDef):
                    timed.add(tree.name.lower())
                if user := _first_to_inspect(node, macros, placing):
                    yield f"@{user}, which can depend on the dates that it runs for"


def _name(node: exp.Expr) -> str:
    return (node.this.name if type(node) is d.MacroFunc else node.name).lower()


def _is_time(node: exp.Expr, macros: PythonMacros) -> bool:
    if isinstance(node, d.MacroSQL | d.MacroStrReplace):
        return TIME_VARIABLE.search(node.sql().lower()) is not None
    name = _name(node)
    return bool(TIME_VARIABLE.fullmatch(name)) or (name in macros and macros.reads_time(name))


def _first_to_inspect(time: exp.Expr, macros: PythonMacros, placing: Collection[str]) -> str | None:
    """The innermost macro around a time that can do more with it than put it into the SQL."""
    node = time
    while node.parent is not None:
        call = node.parent.parent
        if type(call) is d.MacroFunc:
            name = _name(call)
            if name in macros:
                is_placed = macros.only_places_values(name)
            elif name == "each":
                is_placed = isinstance(node, exp.Lambda)
            else:
                is_placed = name in placing or name in _PLACING or (name in _CONDITIONAL and bool(node.index))
            if not is_placed:
                return name
        node = node.parent
    return None


def _jinja_obstacles(
    node: Node, text: str, macros: PythonMacros, enumerated: Collection[str]
) -> Iterator[str]:
    registry = node.jinja_macros
    groups = (registry.root_macros, *registry.packages.values())
    defined = {name for group in groups for name in group}
    texts = [text, *(info.definition for group in groups for info in group.values())]
    trees = [ENVIRONMENT.parse(source) for source in texts]
    known = {*_JINJA_GLOBALS, *defined, *registry.packages, *enumerated}
    if is_dbt(node):
        known |= {*dbt_jinja.GLOBALS, *dbt_jinja.NAMESPACES, *registry.top_level_packages}
        known |= dbt_jinja.own_names(trees) - _RUNTIME_VARIABLES
        yield from dbt_jinja.obstacles(node, trees)

    is_timed = False
    for tree in trees:
        for name in sorted(meta.find_undeclared_variables(tree) - known):
            if TIME_VARIABLE.fullmatch(name):
                is_timed = True
            elif name not in macros or not macros.is_pure(name) or macros.reads_time(name):
                yield f"{name} in Jinja, which is only known at run time"
        if any(found.name == "random" for found in tree.find_all(nodes.Filter)):
            yield "Jinja's random filter"
    timed = defined if any(TIME_VARIABLE.search(source) for source in texts[1:]) else ()
    if is_timed and not all(_only_prints_times(tree, timed, is_macro=tree is not trees[0]) for tree in trees):
        yield "Jinja that can depend on the dates that it runs for"

    # SQLMesh's own macros are expanded in what Jinja printed, which cannot be parsed beforehand.
    source = "\n".join(texts).lower()
    for name, bracket in re.findall(r"@\{?(\w+)(\s*\()?", source):
        if name in _RUNTIME_VARIABLES.difference(enumerated):
            yield f"@{name}, which is only known at run time"
        elif bracket and (TIME_VARIABLE.search(source) or name not in macro.get_registry() or name in macros):
            yield f"the macro @{name} inside Jinja"


def _only_prints_times(tree: nodes.Template, timed: Collection[str], *, is_macro: bool) -> bool:
    """Whether each time, and each result of a macro that may hold one, goes straight to the output."""
    if any(tree.find_all((nodes.AssignBlock, nodes.FilterBlock, nodes.CallBlock))):
        return False
    if not is_macro and tree.find(nodes.Macro):
        return False
    printed = [part for output in tree.find_all(nodes.Output) for part in output.nodes]
    allowed = {id(part.node if isinstance(part, nodes.Call) else part) for part in printed}
    uses: list[nodes.Node] = [use for use in tree.find_all(nodes.Getattr) if use.attr in timed]
    uses += [
        use for use in tree.find_all(nodes.Name) if use.name in timed or TIME_VARIABLE.fullmatch(use.name)
    ]
    return all(id(use) in allowed for use in uses)
