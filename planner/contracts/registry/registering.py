"""Adds a contract to a project's files. What people wrote in them stays as it is."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from planner.contracts.registry.reading import read_registry
from planner.contracts.registry.registry_file import NAME, entries_of
from planner.contracts.rules.registry import CHANGELOG, FOLDER, Registry
from planner.domain.contract import Contract
from planner.domain.errors import PlannerError
from planner.files.edits import Edits
from planner.files.text import read_text
from planner.files.yaml import parse_yaml

_RESERVED: Final = ("format_version", "contracts")


def register(root: Path, registry: Registry, contract: Contract, document: Mapping[str, Any]) -> Registry:
    """Returns the registry with it. Nothing is written unless all of it reads back."""
    name, version = contract.name, contract.version
    path = f"{FOLDER}/{name}.odcs.yaml"
    if not NAME.fullmatch(name) or name in _RESERVED:
        raise PlannerError(f"{name!r} cannot name a contract. Pass --name, with letters, digits, _ and -.")
    if taken := next((e for e in registry.entries.values() if e.name.casefold() == name.casefold()), None):
        raise PlannerError(
            f"{registry.path} has {taken.name} already, in {taken.path}. Edit it, or pass --name."
        )
    if (root / path).exists():
        raise PlannerError(f"{root / path} exists already. Register it by hand, move it, or pass --name.")

    log = read_text(root / CHANGELOG) if (root / CHANGELOG).exists() else "# Changelog of the contracts\n"
    written = {
        path: _dumped(document),
        CHANGELOG: f"{log.rstrip()}\n\n## {name} {version}\n\nThe first version.\n",
        registry.path: _listed(root, registry, f'{name}:\n  current: "{version}"\n  path: {path}\n'),
    }
    try:
        result = read_registry(root, {**registry.files, **written}.get)
    except PlannerError as error:
        raise PlannerError(f"{name} cannot be added, so nothing was written: {error}") from error
    Edits(root, written).write()
    return result


def _listed(root: Path, registry: Registry, entry: str) -> str:
    """The registry's text with the entry at its end, indented as the others are."""
    text = registry.files.get(registry.path, "")
    file = parse_yaml(root / registry.path, text)
    first = next((file.line(place) for _, place in entries_of(file).values()), None)
    if first is None:
        text = re.sub(r"(?m)^(contracts:)?[ \t]*(\{ *\})?[ \t]*$\n?", "", text)
    line = text.split("\n")[first - 1] if first else ""
    indent = " " * (len(line) - len(line.lstrip(" ")))
    return (f"{text.rstrip()}\n" if text.strip() else "") + "".join(
        indent + each for each in entry.splitlines(True)
    )


def _dumped(document: Mapping[str, Any]) -> str:
    yaml, out = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 110
    yaml.dump(_quoted(dict(document)), out)
    return out.getvalue()


def _quoted(value: object) -> object:
    """The standard's library reads YAML 1.1, in which `no` is false and `12:30` a number."""
    if isinstance(value, dict):
        return {key: _quoted(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_quoted, value)]
    if isinstance(value, str) and re.fullmatch(r"(?is)y|n|yes|no|on|off|[-+.]?[0-9].*", value):
        return DoubleQuotedScalarString(value)
    return value
