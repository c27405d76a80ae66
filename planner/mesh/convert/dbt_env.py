"""Finds the environment variables that dbt's Jinja reads each time that it is rendered."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Final

from jinja2 import TemplateSyntaxError, nodes
from sqlmesh.core.model import Model, SqlModel
from sqlmesh.utils.jinja import ENVIRONMENT, JinjaMacroRegistry

from planner.mesh.compat.private import is_dbt
from planner.mesh.convert.properties import statements_of

_LEAVES_DATA_ALONE: Final = re.compile(
    r"(JINJA_STATEMENT_BEGIN;)?\s*(grant|revoke|comment)\b[^;]*;?\s*(JINJA_END;?)?\s*", re.IGNORECASE
)


def env_vars_of(model: Model) -> dict[str, str]:
    """A digest of each variable that the model's query, hooks and macros read, by its name."""
    if not is_dbt(model):
        return {}
    texts = [hook for hook in statements_of(model) if not _LEAVES_DATA_ALONE.fullmatch(hook)]
    if isinstance(model, SqlModel):
        texts.append(model.query_.sql)
    return env_vars_in(with_macros(texts, model.jinja_macros))


def with_macros(texts: Iterable[str], registry: JinjaMacroRegistry) -> list[str]:
    """The texts, with each Jinja macro and dbt variable that they name, directly or through another."""
    rest = [
        (name, info.definition)
        for macros in (registry.root_macros, *registry.packages.values())
        for name, info in sorted(macros.items())
    ]
    variables = registry.global_objs.get("vars")
    rest += sorted((k, str(v)) for k, v in variables.items()) if isinstance(variables, dict) else []
    found = list(texts)
    for text in found:
        words = set(re.findall(r"\w+", text))
        # `adapter.dispatch('f')` calls a macro named `duckdb__f` or `default__f`.
        named = [each for each in rest if {each[0], each[0].partition("__")[2]} & words]
        rest = [each for each in rest if each not in named]
        found += [definition for _, definition in named]
    return found


def env_vars_in(texts: list[str]) -> dict[str, str]:
    """As `env_vars_of`, for any templates. A variable that is unset counts as its default."""
    if not any("env_var" in text for text in texts):
        return {}
    trees = [tree for text in texts if (tree := _parse(text))]
    values: dict[str, set[str | None]] = {}
    for name, default in _reads(trees):
        values.setdefault(name, set()).add(os.environ.get(name, default))
    return {name: salted_digest(name, repr(sorted(found, key=repr))) for name, found in values.items()}


@lru_cache(maxsize=4096)
def salted_digest(name: str, text: str) -> str:
    """A digest that is slow to compute, since `text` can hold a secret that someone might try to guess."""
    salt = f"sqlmesh-planner {name}".encode(errors="replace")
    return hashlib.pbkdf2_hmac("sha256", text.encode(errors="replace"), salt, 10_000, dklen=12).hex()


def _reads(trees: list[nodes.Template]) -> Iterator[tuple[str, str | None]]:
    """Each variable's name, and its default where that is a constant."""
    is_computed = False
    for tree in trees:
        called = set()
        for call in tree.find_all(nodes.Call):
            given = [*call.args, *(keyword.value for keyword in call.kwargs)]
            if _is_env_var(call.node) and call.args and isinstance(given[0], nodes.Const):
                called.add(id(call.node))
                default = given[1].value if given[1:] and isinstance(given[1], nodes.Const) else None
                yield str(given[0].value), None if default is None else str(default)
        uses = tree.find_all((nodes.Name, nodes.Getattr))
        is_computed |= any(_is_env_var(use) and id(use) not in called for use in uses)
    if is_computed:
        yield from ((name, None) for name in _names_spelled(trees))


def _names_spelled(trees: list[nodes.Template]) -> set[str]:
    """Where a name is computed: the variables that a string of the templates names, or begins or ends."""
    constants = {c.value for tree in trees for c in tree.find_all(nodes.Const) if isinstance(c.value, str)}
    words = {word for word in constants if re.fullmatch(r"\w*[^\W_]\w*", word)}
    starts = tuple(word for word in words if word.endswith("_"))
    ends = tuple(word for word in words if word.startswith("_"))
    joined = {name for name in os.environ if name.startswith(starts) or name.endswith(ends)}
    return words | {word.upper() for word in words} | joined


def _is_env_var(node: nodes.Node) -> bool:
    return getattr(node, "attr" if isinstance(node, nodes.Getattr) else "name", None) == "env_var"


@lru_cache(maxsize=1024)
def _parse(text: str) -> nodes.Template | None:
    try:
        return ENVIRONMENT.parse(text)
    except TemplateSyntaxError:
        return None
