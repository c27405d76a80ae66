"""Commands print through this module: results go to standard output, and all else to standard error."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from planner.domain.errors import PlannerError
from planner.domain.secrets import redacted
from planner.output.escaping import clean

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rich.text import Text

_WIDEST = 120


def width() -> int:
    return min(shutil.get_terminal_size((80, 24)).columns, _WIDEST)


def has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def show(text: Text, *, err: bool = False) -> None:
    from rich.console import Console

    stream = sys.stderr if err else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="replace")
    Console(file=stream, soft_wrap=True, highlight=False).print(text)


def emit(document: BaseModel, draw: Callable[[], Text], form: str, output: Path | None) -> None:
    if output is None and form == "text":
        show(draw())
        return
    content = draw().plain if form == "text" else _rendered(document, form)
    if output is None:
        click.echo(content.encode())
        return
    try:
        output.write_text(content + "\n", encoding="utf-8")
    except OSError as error:
        raise PlannerError(f"{output} cannot be written: {error.strerror}. Pass another --output.") from None


def _rendered(document: Any, form: str) -> str:
    if form == "markdown":
        from planner.cli.markdown import markdown

        return markdown(document).rstrip("\n")
    if form == "html":
        from planner.html_report import html

        return html(document).rstrip("\n")
    return str(document.model_dump_json(indent=2))


def progress(message: str) -> None:
    click.echo(clean(redacted(message)), err=True)


def complain(message: str) -> None:
    click.echo("\n".join(map(clean, f"Error: {redacted(message)}".splitlines())), err=True)
