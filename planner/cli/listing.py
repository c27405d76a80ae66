"""A group whose help lists its commands by subject, each with its whole first sentence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import click


class SectionedGroup(click.Group):
    def __init__(self, *, sections: Mapping[str, Sequence[click.Command]], **settings: Any) -> None:
        settings["commands"] = [command for commands in sections.values() for command in commands]
        super().__init__(**settings)
        self._sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        longest = max(map(len, self.commands))
        for title, commands in self._sections.items():
            with formatter.section(title):
                # Too long a line wraps, where click would cut it short.
                formatter.write_dl(
                    [((each.name or "").ljust(longest), each.get_short_help_str(200)) for each in commands]
                )
