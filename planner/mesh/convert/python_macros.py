"""Judges from a Python macro's source whether its result follows from its SQL arguments alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Final

from sqlmesh.utils.metaprogramming import Executable

TIME_VARIABLE: Final = re.compile(
    r"(start|end|execution|latest)_(dt|dtntz|date|ds|ts|tstz|epoch|millis|hour)"
)

_MODULES: Final = (
    *("__future__", "collections", "dataclasses", "decimal", "enum", "functools", "itertools", "json"),
    *("math", "operator", "re", "sqlglot", "string", "textwrap", "typing"),
    *("sqlmesh.SQL", "sqlmesh.macro", "sqlmesh.core.dialect", "sqlmesh.core.macros"),
)
_BUILTINS: Final = frozenset(
    {
        "abs",
        "all",
        "any",
        "bool",
        "chr",
        "dict",
        "divmod",
        "enumerate",
        "filter",
        "float",
        "format",
        "frozenset",
    }
    | {
        "int",
        "isinstance",
        "iter",
        "len",
        "list",
        "map",
        "max",
        "min",
        "next",
        "ord",
        "print",
        "range",
        "repr",
    }
    | {"reversed", "round", "set", "sorted", "str", "sum", "tuple", "type", "zip"}
    | {"AssertionError", "Exception", "KeyError", "NotImplementedError", "TypeError", "ValueError"}
)
_EVALUATOR: Final = frozenset(
    {"blueprint_var", "columns_to_types", "default_catalog", "dialect", "gateway", "parse_one", "var"}
)
_BUILDERS: Final = frozenset(
    {"and_", "as_", "between", "eq", "isin", "neq", "not_", "or_", "parse_one", "sql"}
)
_STRAIGHT: Final = (
    *(ast.Assign, ast.Attribute, ast.Call, ast.Constant, ast.Expr, ast.expr_context, ast.FormattedValue),
    *(ast.JoinedStr, ast.keyword, ast.List, ast.Name, ast.Return, ast.Subscript, ast.Tuple),
)


class PythonMacros:
    """One model's Python macros. The caller tries each value of the `enumerated` evaluator attributes."""

    def __init__(self, environment: Mapping[str, Executable], enumerated: Collection[str] = ()) -> None:
        self._attributes = _EVALUATOR.union(enumerated)
        self._environment = environment
        self._names = {name.lower(): name for name in environment}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._names

    def is_pure(self, name: str) -> bool:
        """Whether it uses only its arguments, variables and columns, and times that it merely passes on."""
        for key, executable in self._closure(name):
            if executable.is_import and not all(map(_is_safe_import, _parse(executable.payload).body)):
                return False
            if executable.is_definition and not self._is_self_contained(
                executable, key.lower() == name.lower()
            ):
                return False
        return not self.reads_time(name) or self.only_places_values(name)

    def reads_time(self, name: str) -> bool:
        return any(_is_time_lookup(node) for tree in self._definitions(name) for node in ast.walk(tree))

    def only_places_values(self, name: str) -> bool:
        """Whether it can only put its arguments into SQL: it neither tests them nor computes from them."""
        for tree in self._definitions(name):
            function = tree.body[0]
            if not isinstance(function, ast.FunctionDef):
                return False
            if not all(self._is_straight(node) for line in function.body for node in ast.walk(line)):
                return False
        return True

    def _is_straight(self, node: ast.AST) -> bool:
        match node:
            case ast.Subscript():
                return _is_time_lookup(node)
            case ast.FormattedValue():
                return node.format_spec is None and node.conversion == -1
            case ast.Attribute(value=ast.Name(id="exp")):
                return True
            case ast.Attribute():
                return node.attr in _BUILDERS or node.attr in ("locals", "dialect")
            case ast.Call(func=ast.Name(id=callee)):
                return callee in self._environment and self._environment[callee].is_definition
        return isinstance(node, _STRAIGHT)

    def _is_self_contained(self, executable: Executable, is_entry: bool) -> bool:
        tree = _parse(executable.payload)
        nodes = list(ast.walk(tree))
        bound = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
        bound |= {n.arg for n in nodes if isinstance(n, ast.arg)}
        bound |= {
            n.name
            for n in nodes
            if isinstance(n, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler) and n.name
        }
        bound |= {(n.asname or n.name).split(".")[0] for n in nodes if isinstance(n, ast.alias)}
        known = bound | _BUILTINS | self._environment.keys() | {"exp", "macro", "MacroEvaluator", "SQL"}
        annotations = {id(n) for node in nodes for part in _annotations(node) for n in ast.walk(part)}
        for node in nodes:
            if isinstance(node, ast.Name) and node.id not in known and id(node) not in annotations:
                return False
            if isinstance(node, ast.Import | ast.ImportFrom) and not _is_safe_import(node):
                return False
            if isinstance(node, ast.Global | ast.Nonlocal):
                return False
            if isinstance(node, ast.Attribute) and node.attr.startswith("__"):
                return False
        return not is_entry or self._spares_the_evaluator(tree, set())

    def _spares_the_evaluator(self, tree: ast.Module, seen: set[str]) -> bool:
        """Whether a function takes nothing from its first argument that changes between runs."""
        function = tree.body[0]
        if not isinstance(function, ast.FunctionDef) or not (
            arguments := function.args.posonlyargs + function.args.args
        ):
            return False
        allowed: set[int] = set()
        for node in ast.walk(function):
            if isinstance(node, ast.Attribute) and node.attr in self._attributes:
                allowed.add(id(node.value))
            elif (
                isinstance(node, ast.Subscript)
                and isinstance(node.value, ast.Attribute)
                and _is_time_lookup(node)
            ):
                allowed.add(id(node.value.value))
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args:
                first, name = node.args[0], node.func.id
                if getattr(first, "id", None) == arguments[0].arg and self._passes_it_safely(name, seen):
                    allowed.add(id(first))
        uses = (n for n in ast.walk(function) if isinstance(n, ast.Name) and n.id == arguments[0].arg)
        return all(id(use) in allowed for use in uses)

    def _passes_it_safely(self, name: str, seen: set[str]) -> bool:
        callee = self._environment.get(name)
        if callee is None or not callee.is_definition:
            return False
        return name in seen or self._spares_the_evaluator(_parse(callee.payload), seen | {name})

    def _definitions(self, name: str) -> Iterator[ast.Module]:
        return (_parse(e.payload) for _, e in self._closure(name) if e.is_definition)

    def _closure(self, name: str) -> Iterator[tuple[str, Executable]]:
        pending, seen = [self._names[name.lower()]], set()
        while pending:
            if (key := pending.pop()) in seen:
                continue
            seen.add(key)
            executable = self._environment[key]
            yield key, executable
            if executable.is_definition:
                names = (n.id for n in ast.walk(_parse(executable.payload)) if isinstance(n, ast.Name))
                pending += [found for found in names if found in self._environment]


@lru_cache(maxsize=1024)
def _parse(source: str) -> ast.Module:
    return ast.parse(source)


def _annotations(node: ast.AST) -> Iterator[ast.AST]:
    for field in ("annotation", "returns"):
        if part := getattr(node, field, None):
            yield part


def _is_time_lookup(node: ast.AST) -> bool:
    match node:
        case ast.Subscript(value=ast.Attribute(attr="locals"), slice=ast.Constant(value=str(name))):
            return TIME_VARIABLE.fullmatch(name) is not None
    return False


def _is_safe_import(node: ast.AST) -> bool:
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return False
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    paths = (f"{prefix}{alias.name}." for alias in node.names)
    return all(any(path.startswith(f"{module}.") for module in _MODULES) for path in paths)
