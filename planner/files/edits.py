"""Changes to several of a project's files, which keep each file's line ends."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from planner.domain.errors import PlannerError
from planner.files.text import read_text


@dataclass
class Edits:
    """Pending edits to a project's files. Nothing is written until all are known to be possible."""

    root: Path
    texts: dict[str, str] = field(default_factory=dict)

    def read(self, path: str) -> str:
        return self.texts[path] if path in self.texts else read_text(self.root / path)

    def change(self, path: str, text: str) -> None:
        if text != self.read(path):
            self.texts[path] = text

    def create(self, path: str, text: str) -> None:
        if (self.root / path).exists():
            raise PlannerError(f"{self.root / path} exists already, so nothing was written. Move it away.")
        self.texts[path] = text

    def write(self) -> None:
        # New files first: they hold what the others are about to lose.
        for path in sorted(self.texts, key=lambda path: (self.root / path).exists()):
            file = self.root / path
            try:
                file.parent.mkdir(exist_ok=True)
                is_crlf = file.exists() and b"\r\n" in file.read_bytes()
                file.write_text(self.texts[path], encoding="utf-8", newline="\r\n" if is_crlf else "\n")
            except OSError as error:
                raise PlannerError(f"{file} cannot be written: {error.strerror}.") from None
