"""The page's script and style, joined from their files, and the policy that lets nothing else load."""

from __future__ import annotations

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Final

# A module comes after those that it imports.
SCRIPTS: Final = (
    "dom",
    "lineage",
    "placement",
    "cards",
    "viewport",
    "keys",
    "inspector",
    "graph",
    "search",
    "main",
)
STYLES: Final = ("theme", "page", "graph", "sections")

_MODULE_SYNTAX: Final = re.compile(r"^(?:import [^;]+;\n|export )", re.MULTILINE)


@cache
def script() -> str:
    """Inline modules cannot import one another, so they become one, and share their top-level names."""
    return _MODULE_SYNTAX.sub("", "\n".join(_read("script", f"{name}.js") for name in SCRIPTS))


@cache
def style() -> str:
    return "\n".join(_read("style", f"{name}.css") for name in STYLES)


def policy() -> str:
    return (
        f"default-src 'none'; script-src {_digest(script())}; style-src {_digest(style())}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _read(folder: str, name: str) -> str:
    return (files("planner.html_report") / folder / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
