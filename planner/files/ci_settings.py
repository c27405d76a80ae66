"""The `ci` section of `planner.yaml`: which pull requests wait for a review."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Reviewed = Literal["added", "removed", "breaking", "column_level", "non_breaking", "equivalent", "metadata"]


class _CiSection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ReviewSettings(_CiSection):
    """A plan that meets any of these is not backfilled until it is approved."""

    above_intervals: int | None = Field(default=None, ge=0)
    above_rows: int | None = Field(default=None, ge=0)
    categories: tuple[Reviewed, ...] = ("breaking", "column_level", "removed")

    @field_validator("categories", mode="before")
    @classmethod
    def _names_as_the_report_prints_them(cls, value: object) -> object:
        names = [value] if isinstance(value, str) else value
        if not isinstance(names, list | tuple):
            raise ValueError("give a list of categories, or [] for none")
        return [name.replace("-", "_") if isinstance(name, str) else name for name in names]


class Ci(_CiSection):
    review: ReviewSettings = ReviewSettings()

    @field_validator("review", mode="before")
    @classmethod
    def _empty_section_has_defaults(cls, value: object) -> object:
        return {} if value is None else value
