"""Reads text files as editors and shells save them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Final

from planner.domain.errors import PlannerError

MAX_BYTES: Final = 8 * 1024 * 1024


def read_text(path: Path, *, max_bytes: int = MAX_BYTES) -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, with no byte-order mark and with `\\n` ending its lines."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except FileNotFoundError:
        raise PlannerError(f"{path}: there is no such file. Check the path.") from None
    except OSError as error:
        cause = "it is a directory" if path.is_dir() else (error.strerror or str(error)).lower()
        raise PlannerError(f"{path}: cannot be read: {cause}. Give a file that you may read.") from None
    return decode_text(path, data, max_bytes=max_bytes)


def decode_text(path: Path, data: bytes, *, max_bytes: int = MAX_BYTES) -> str:
    """As `read_text`, for bytes that came from elsewhere, such as a commit."""
    if len(data) > max_bytes:
        raise PlannerError(
            f"{path}: the file is over the limit of {max_bytes // 1024:,} KiB. "
            "Check that it is the right file, or shorten it."
        )

    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        # A legacy code page cannot be told from the bytes, and a wrong guess would change names and literals.
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise PlannerError(
            f"{path}:{line}: this is not {error.encoding.upper()} text. Save the file as UTF-8."
        ) from None
    if "\0" in text:
        raise PlannerError(f"{path}: this is not a text file, as it holds NUL bytes. Save it as UTF-8 text.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
