"""Reads and writes saved plans."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from pydantic import ValidationError

from planner.documents.saved_plan import DOCUMENT, FORMAT_VERSION, SavedPlan, digest
from planner.domain.errors import PlannerError, RefusedError
from planner.files.text import read_text

MAX_BYTES: Final = 64 * 1024 * 1024
_AGAIN: Final = "Nothing was applied. Make a plan with `planner plan --save FILE`."


def write_plan(path: Path, plan: SavedPlan) -> None:
    """Write the file whole, or leave it as it was."""
    content = plan.model_dump(mode="json")
    text = json.dumps({**content, "checksum": digest(content)}, indent=2) + "\n"
    try:
        if path.exists() and not path.is_file():
            raise PlannerError(f"{path} is not a regular file. Save the plan under another name.")
        target = path.resolve()
        draft = target.with_name(f".planner-{os.getpid()}.tmp")
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise PlannerError(f"{path} cannot be written: {error.strerror}. Save the plan elsewhere.") from None


def read_plan(path: Path) -> SavedPlan:
    content = _content(path)
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RefusedError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}: a newer planner "
            "saved it. Nothing was applied. Upgrade sqlmesh-planner."
        )
    if content.pop("checksum", None) != digest(content):
        raise RefusedError(f"{path} was edited or damaged: its checksum does not match. {_AGAIN}")
    try:
        return SavedPlan.model_validate(content)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"]))
        raise RefusedError(f"{path} is not a valid plan: {place}: {fault['msg']}. {_AGAIN}") from None


def _content(path: Path) -> dict[str, Any]:
    not_ours = f"{path} is not a plan that the planner saved."
    try:
        text = read_text(path, max_bytes=MAX_BYTES)
    except PlannerError:
        if path.is_file() and os.access(path, os.R_OK):
            raise RefusedError(f"{not_ours} {_AGAIN}") from None
        raise
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        start = "".join(text[:200].split())
        opening = f'{{"document":"{DOCUMENT}"'
        if start.startswith(opening) or opening.startswith(start):
            raise RefusedError(f"{path} is truncated or damaged: it is not whole JSON. {_AGAIN}") from None
        raise RefusedError(f"{not_ours} {_AGAIN}") from None
    if isinstance(content, dict) and content.get("document") == DOCUMENT:
        return content
    if isinstance(content, dict) and {"format_version", "models", "totals"} <= content.keys():
        raise RefusedError(f"{path} is a plan's report, from --format json, and not a saved plan. {_AGAIN}")
    raise RefusedError(f"{not_ours} {_AGAIN}")
