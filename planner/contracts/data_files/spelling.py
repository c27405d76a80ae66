"""Finds out how a file writes numbers and dates. Where the file does not show it, nothing is guessed."""

from __future__ import annotations

from collections.abc import Sequence

from planner.contracts.data_files.engine import ScratchDatabase, literal
from planner.contracts.data_files.sources import RecordSource
from planner.contracts.data_files.values import SLASHED, number_pattern
from planner.domain.errors import PlannerError


class AmbiguityError(PlannerError):
    def __init__(self, message: str, flags: str) -> None:
        super().__init__(message)
        self.flags = flags
        """The command-line flags that would settle the ambiguity."""


def decimal_mark(
    engine: ScratchDatabase, source: RecordSource, fields: Sequence[str], *, are_whole: bool = False
) -> str:
    """`point` or `comma`, whichever more values prove. The others then fail as numbers.

    Where the numbers `are_whole` for certain, a mark that proves nothing groups thousands.
    """
    has_comma = " OR ".join(f"contains({field}, ',')" for field in fields)
    if source.separator == "," and not engine.fetch(f"SELECT 1 FROM {source.view} WHERE {has_comma} LIMIT 1"):
        return "point"
    point, comma = (f"regexp_full_match(value, {literal(number_pattern(m))})" for m in ("point", "comma"))
    marked = _values(source, fields, "contains(value, ',') OR contains(value, '.')")
    # Between commas, 1.234 is a fraction. A program that groups with points separates with semicolons.
    is_open = "point AND comma" + (" AND contains(value, ',')" if source.separator == "," else "")
    ((points, commas, line, value),) = engine.fetch(
        f"SELECT count(*) FILTER (point AND NOT ({is_open})), count(*) FILTER (comma AND NOT point), "
        f"min(line) FILTER ({is_open}), arg_min(value, line) FILTER ({is_open}) "
        f"FROM (SELECT *, {point} AS point, {comma} AS comma FROM ({marked}))"
    )
    if line is not None and points == commas:
        if are_whole:
            return "point" if "," in value else "comma"
        raise AmbiguityError(
            f"{source.path}:{line}: {value} can be a fraction or thousands, and no other number shows which. "
            "Write numbers like 1234.5",
            "--decimal point or --decimal comma",
        )
    return "comma" if commas > points else "point"


def date_order(engine: ScratchDatabase, source: RecordSource, fields: Sequence[str]) -> str | None:
    """`dmy` or `mdy`; None if no date depends on it."""
    dates = _values(source, fields, f"regexp_matches(value, {literal(SLASHED)})")
    a, b = (f"CAST(regexp_extract(value, {literal(SLASHED)}, {group}) AS INT)" for group in (1, 2))
    is_open = "a <> b AND a BETWEEN 1 AND 12 AND b BETWEEN 1 AND 12"
    ((day_first, month_first, line, value),) = engine.fetch(
        "SELECT min(line) FILTER (a BETWEEN 13 AND 31 AND b <= 12), "
        "min(line) FILTER (b BETWEEN 13 AND 31 AND a <= 12), "
        f"min(line) FILTER ({is_open}), arg_min(value, line) FILTER ({is_open}) "
        f"FROM (SELECT *, {a} AS a, {b} AS b FROM ({dates}))"
    )
    if day_first and month_first:
        problem = f"{source.path}: line {day_first} has the day first, and line {month_first} the month"
    elif day_first or month_first or line is None:
        return "dmy" if day_first else "mdy" if month_first else None
    else:
        problem = f"{source.path}:{line}: no date shows whether {value} has the day or the month first"
    raise AmbiguityError(f"{problem}. Write dates like 2024-01-31", "--date-order dmy or --date-order mdy")


def _values(source: RecordSource, fields: Sequence[str], test: str) -> str:
    values = f"SELECT line, unnest([{', '.join(fields)}]) AS value FROM {source.view}"
    return f"FROM (SELECT line, trim(value) AS value FROM ({values})) WHERE {test}"
