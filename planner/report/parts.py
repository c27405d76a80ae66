"""What all the documents are built from."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict

Span = tuple[str, str]
"""The first and last day, both included; or the first and last second, for intervals under a day."""


class Document(BaseModel):
    # A command uses few of the documents, and building them all would slow its start.
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Step(Document):
    model: str
    column: str | None = None
    """None stands for the model's rows."""
