"""Questions at a terminal. They read whole lines and never move the cursor, so any terminal will do."""

from __future__ import annotations

import sys

import click

from planner.cli.terminal import show, width
from planner.output.escaping import clean
from planner.output.page import Page


def ask(question: str) -> str:
    click.echo(f"{clean(question)} ", nl=False, err=True)
    if not (line := sys.stdin.buffer.readline()):
        raise EOFError
    return line.decode(sys.stdin.encoding, errors="replace").strip()


def say(*sentences: str, style: str = "") -> None:
    page = Page(width())
    for sentence in sentences:
        page.line(sentence, style)
    show(page.text(), err=True)
