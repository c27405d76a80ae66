"""Reads YAML within limits, and words its faults with their file and line.

Every scalar but null stays text, and the pydantic model that expects it decides what it means. So
`off` is false where a switch is expected, and a name where a column is.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Final, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from planner.domain.errors import PlannerError
from planner.files.text import read_text

MAX_BYTES: Final = 2 * 1024 * 1024
MAX_DEPTH: Final = 32
MAX_VALUES: Final = 250_000
"""Counted with aliases expanded."""

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

_M = TypeVar("_M", bound=BaseModel)

_NULLS: Final = ("", "~", "null", "Null", "NULL")
_EXPECTED: Final = {
    "bool": "true or false",
    "int": "a whole number",
    "string": "text",
    "list": "a list",
    "dict": "a section of `key: value` lines",
    "model": "a section of `key: value` lines",
}


class StrictModel(BaseModel):
    """A section of one of our files. An unknown key in it is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Versioned(BaseModel):
    """The base of our files' models: each file may state its `format_version`."""

    format_version: int = Field(default=1, ge=1)


class Unquoted(str):
    """A scalar that a format with YAML's own types may take for a number or a switch."""


@dataclass(frozen=True)
class YamlFile:
    """A parsed YAML file that knows the line of each value."""

    path: Path
    data: object
    """Dicts, lists, text and None."""
    lines: Mapping[Place, int]

    def line(self, place: Place) -> int:
        """The line of this value, or of the nearest one that holds it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def error(self, place: Place, message: str) -> PlannerError:
        return PlannerError(f"{self.path}:{self.line(place)}: {message}")

    def check_format(self, known: int) -> None:
        """Refuses a newer format. Call it first, since the keys of a newer format are not mistakes."""
        if isinstance(self.data, dict) and (found := self.validate(Versioned).format_version) > known:
            raise self.error(
                ("format_version",),
                f"format_version is {found}, and this planner reads up to {known}. "
                "Upgrade it with `pip install --upgrade sqlmesh-planner`.",
            )

    def validate(self, model: type[_M], place: Place = ()) -> _M:
        """The value at `place` as `model`. An empty section has the model's defaults."""
        value: Any = self.data
        for step in place:
            value = value[step]
        try:
            return model.model_validate({} if value is None else value)
        except ValidationError as error:
            # A mistyped key also shows as a missing one, and is the better thing to report.
            fault = min(error.errors(), key=lambda f: (f["type"] == "missing", self.line(place + f["loc"])))
            raise self.error(place + fault["loc"], _explain(model, fault)) from None


def find_yaml(root: Path, names: Iterable[str]) -> str | None:
    """Which of a file's possible names exists in `root`, if any."""
    # A dangling link counts, since ignoring it would silently bring back the defaults.
    found = [name for name in names if (root / name).is_symlink() or (root / name).exists()]
    if len(found) > 1:
        raise PlannerError(f"{root} has both {' and '.join(found)}. Keep one of them.")
    return found[0] if found else None


def load_yaml(path: Path, *, max_bytes: int = MAX_BYTES) -> YamlFile:
    return parse_yaml(path, read_text(path, max_bytes=max_bytes))


def parse_yaml(path: Path, text: str, *, mark_unquoted: bool = False) -> YamlFile:
    """`path` only names the text in messages."""
    try:
        with warnings.catch_warnings(action="ignore"):
            builder = _Builder(path, iter(YAML(typ="safe", pure=True).parse(text)), mark_unquoted)
            return YamlFile(path, builder.document(), builder.lines)
    # ruamel asserts on a %YAML directive that it does not know, and lets chr() fail on a bad escape.
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        raise _syntax_error(path, text, error) from None


def suggest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` most likely is a slip for."""
    return next(iter(get_close_matches(word.lower(), list(choices), n=1)), None)


@dataclass(frozen=True, slots=True)
class _Built:
    value: object
    size: int
    height: int


class _Builder:
    """Builds values from the parser's events, so that a limit stops the work before it is done."""

    def __init__(self, path: Path, stream: Iterator[Any], mark_unquoted: bool) -> None:
        self.path = path
        self.unquoted = Unquoted if mark_unquoted else str
        self.stream = stream
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, _Built] = {}
        self.size = 0

    def document(self) -> object:
        data = None
        for event in self.stream:
            if isinstance(event, events.NodeEvent):
                value = self.build(event, ()).value
                if data is not None and value is not None:
                    raise self.error(event, "a second YAML document starts here. Remove the `---` above it.")
                data = data if value is None else value
        return data

    def error(self, event: Any, message: str) -> PlannerError:
        return PlannerError(f"{self.path}:{event.start_mark.line + 1}: {message}")

    def build(self, event: Any, place: Place) -> _Built:
        self.lines.setdefault(place, event.start_mark.line + 1)
        if isinstance(event, events.AliasEvent):
            if (built := self.anchors.get(event.anchor)) is None:
                raise self.error(event, f"*{event.anchor} names no anchor above it. Define it, or quote it.")
            self.spend(event, built.size, len(place) + built.height)
            return built

        before = self.size
        self.spend(event, 1, len(place))
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self.error(event, f"the tag {event.tag} means nothing here. Remove it, or quote the value.")
        value: object
        if isinstance(event, events.ScalarEvent):
            text = event.value if event.style or event.tag else self.unquoted(event.value)
            value, height = None if not event.style and event.value in _NULLS else text, 0
        elif isinstance(event, events.SequenceStartEvent):
            items = [self.build(item, (*place, i)) for i, item in enumerate(self.members())]
            value, height = [item.value for item in items], 1 + max((i.height for i in items), default=0)
        else:
            value, height = self.mapping(place)
        built = _Built(value, self.size - before, height)
        if event.anchor:
            self.anchors[event.anchor] = built
        return built

    def mapping(self, place: Place) -> tuple[dict[str, object], int]:
        own: dict[str, object] = {}
        merged: dict[str, object] = {}
        height = 0
        for key in self.members():
            if not isinstance(key, events.ScalarEvent):
                raise self.error(key, "a key must be plain text. Quote it; templates are not expanded here.")
            here = (*place, key.value)
            if key.value in own:
                first = self.lines[here]
                raise self.error(key, f"`{key.value}` is already set on line {first}. Keep one of the two.")
            self.build(key, here)
            built = self.build(next(self.stream), here)
            height = max(height, built.height)
            if key.value != "<<" or key.style:
                own[key.value] = built.value
                continue
            for source in built.value if isinstance(built.value, list) else [built.value]:
                if not isinstance(source, dict):
                    raise self.error(key, "`<<` merges sections only. Give it an alias of one.")
                merged |= {name: value for name, value in source.items() if name not in merged}
        return merged | own, height + 1

    def members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def spend(self, event: Any, size: int, depth: int) -> None:
        self.size += size
        if depth > MAX_DEPTH:
            raise self.error(event, f"this is nested beyond the limit of {MAX_DEPTH} levels. Flatten it.")
        if self.size > MAX_VALUES:
            limit = f"the limit of {MAX_VALUES:,} values, aliases expanded"
            raise self.error(event, f"the file is over {limit}. Remove what is not needed.")


def _syntax_error(path: Path, text: str, error: Exception) -> PlannerError:
    if isinstance(error, ReaderError):
        line = text.count("\n", 0, error.position) + 1
        return PlannerError(f"{path}:{line}: YAML does not allow U+{error.character:04X}. Remove it.")
    if not isinstance(error, MarkedYAMLError) or error.problem_mark is None:
        return PlannerError(f"{path}: this is not valid YAML: {error}. Correct it.")
    mark = error.problem_mark
    if text[mark.index : mark.index + 1] == "\t" or re.match(r" *\t", text[mark.index - mark.column :]):
        return PlannerError(f"{path}:{mark.line + 1}: YAML does not allow a tab here. Use spaces.")
    if space := re.search(r"(?m)(?:^[ -]*|:)([\xa0\u2000-\u200b\u202f\u3000])", text):
        line, code = text.count("\n", 0, space.end()) + 1, ord(space[1])
        return PlannerError(f"{path}:{line}: U+{code:04X} only looks like a space. Type a plain one.")
    opened = error.context_mark.line if error.context_mark else mark.line
    since = f", {error.context} from line {opened + 1}" if opened != mark.line else ""
    return PlannerError(
        f"{path}:{mark.line + 1}: this is not valid YAML: {error.problem}{since}. "
        "Check the indentation, colons, quotes and brackets."
    )


def _explain(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    place: Place = fault["loc"]
    name = f"`{'.'.join(map(str, place))}`" if place else "this"
    if fault["type"] == "extra_forbidden":
        return _unknown_key(model, place)
    if fault["type"] == "missing":
        return f"{name} is missing. Add it."
    if expected := _EXPECTED.get(fault["type"].split("_")[0]):
        return f"{name} must be {expected}, but is {_describe(fault['input'])}."
    return f"{name}: {fault['msg'].removeprefix('Value error, ')}."


def _describe(value: object) -> str:
    if isinstance(value, str):
        return repr(value if len(value) <= 40 else value[:40] + "...")
    return "empty" if value is None else "a list" if isinstance(value, list) else "a section"


def _unknown_key(model: type[BaseModel], place: Place) -> str:
    *parents, key = (step for step in place if isinstance(step, str))
    for parent in parents:
        if parent in model.model_fields:
            model = _section(model.model_fields[parent].annotation) or model
    unknown = f"`{key}` is not a known key" + (f" under `{parents[-1]}`" if parents else "")
    for name, field in model.model_fields.items():
        if (section := _section(field.annotation)) and key in section.model_fields:
            return f"{unknown}. Indent it under `{name}:`."
    if nearest := suggest(key, model.model_fields):
        return f"{unknown}. Did you mean `{nearest}`?"
    return f"{unknown}. The keys here are {', '.join(model.model_fields)}."


def _section(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section, get_args(annotation))), None)
