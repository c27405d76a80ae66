"""The DuckDB SQL that turns text into a value of a type, or into NULL where it is none.

A plain cast would do that too leniently: it rounds 1.5 to an integer, and reads 01-02-03 as the year 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from sqlglot import exp
from sqlglot.expressions import DType

from planner.contracts.data_files.engine import literal

SLASHED: Final = r"^(\d\d?)[/-](\d\d?)[/-](\d{4})\b"
"""A date whose day and month come in either order."""

_EXPONENT: Final = r"[eE][+-]?\d+"
_PLAIN: Final = rf"[+-]?(\d+\.?\d*|\.\d+)({_EXPONENT})?"
_SPACES: Final = "' \u00a0\u202f\u2019"
_DOTTED: Final = r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})\b"
_YEAR_FIRST: Final = r"^(\d{4})[/.-](\d\d?)[/.-](\d\d?)"
_DAY: Final = r"\d{4}-\d\d?-\d\d?"
_CLOCK: Final = r"[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?"
_NAMED_MONTHS: Final = [
    day.replace("%b", month) + clock
    for day in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y")
    for month in ("%b", "%B")
    for clock in ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
]
_MOMENTS: Final = (
    *(DType.TIMESTAMP, DType.TIMESTAMPNTZ, DType.TIMESTAMPTZ, DType.TIMESTAMPLTZ, DType.DATETIME),
    *(DType.TIMESTAMP_S, DType.TIMESTAMP_MS, DType.TIMESTAMP_NS),
)


@dataclass(frozen=True)
class Spelling:
    """How a file writes text, numbers and dates. None means that it is found out from the file."""

    encoding: str | None = None
    decimal: str | None = None
    """`point` or `comma`."""
    date_order: str | None = None
    """`dmy` or `mdy`."""
    trusts_types: bool = False
    """Whether the types are known to be right, rather than under test."""


def family(type_: exp.DataType) -> str:
    """Types of one family hold the same kind of value, in more or less room."""
    for name, members in (
        ("text", exp.DataType.TEXT_TYPES | {DType.BPCHAR, DType.UUID, DType.ENUM}),
        ("integer", exp.DataType.INTEGER_TYPES - {DType.BIT}),
        ("float", exp.DataType.FLOAT_TYPES),
        ("decimal", exp.DataType.REAL_TYPES),
        ("moment", _MOMENTS),
    ):
        if type_.this in members:
            return name
    return str(type_.this.value).lower()


def is_number(type_: exp.DataType) -> bool:
    return family(type_) in ("integer", "float", "decimal")


def is_time(type_: exp.DataType) -> bool:
    return family(type_) in ("moment", "date")


def number_pattern(decimal: str) -> str:
    """Numbers with this decimal mark, their thousands grouped or not."""
    mark, other = (",", ".") if decimal == "comma" else (r"\.", ",")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+)"
    return rf"[+\-\x{{2212}}]?({whole}({mark}\d*)?|{mark}\d+)({_EXPONENT})?"


def converted(text: str, type_: exp.DataType, spelling: Spelling) -> str:
    """`text` is the SQL of a value with no spaces around it."""
    name = type_.sql("duckdb")
    if is_number(type_):
        return _number(text, type_, spelling.decimal)
    if family(type_) == "date":
        moment = _moment(text, spelling.date_order, keeps_clock=True)
        day = f"CASE WHEN CAST({moment} AS TIME) = '00:00' THEN CAST({moment} AS DATE) END"
        return _first([(_is(text, _DAY), f"TRY_CAST({text} AS DATE)")], day)
    if family(type_) == "moment":
        return f"TRY_CAST({_moment(text, spelling.date_order)} AS {name})"
    if type_.this in exp.DataType.TEXT_TYPES:
        sizes = _sizes(type_)
        return f"CASE WHEN length({text}) <= {sizes[0]} THEN {text} END" if sizes else text
    return f"TRY_CAST({text} AS {name})"


def _number(text: str, type_: exp.DataType, decimal: str | None) -> str:
    if decimal is None:
        return _plain_number(text, type_)
    grouping = literal(f"[{'.' if decimal == 'comma' else ','}{_SPACES}]")
    bare = f"translate(regexp_replace({text}, {grouping}, '', 'g'), ',\u2212', '.-')"
    simple = r"-?\d+" if decimal == "comma" else r"-?\d+(\.\d+)?"
    return _first(
        [
            (_is(text, simple), _plain_number(text, type_)),
            (_is(text, number_pattern(decimal)), _plain_number(bare, type_)),
        ]
    )


def _plain_number(text: str, type_: exp.DataType) -> str:
    """It must fit the type exactly."""
    name, sizes = type_.sql("duckdb"), _sizes(type_)
    value = f"TRY_CAST({text} AS {name})"
    if family(type_) == "float":
        return _first([(f"{_is(text, _PLAIN)} AND isfinite({value})", value)])
    if family(type_) == "decimal" and not sizes:
        return _plain_number(text, exp.DataType.build("DECIMAL(38, 18)"))
    scale = sizes[1] if family(type_) == "decimal" and len(sizes) > 1 else 0
    is_exact = f"CAST({value} AS DOUBLE) = TRY_CAST({text} AS DOUBLE)"
    return _first(
        [
            (_is(text, rf"[+-]?(\d+|\d*\.\d{{0,{scale}}}0*)"), value),
            (f"{_is(text, _PLAIN)} AND contains(lower({text}), 'e') AND {is_exact}", value),
        ]
    )


def _moment(text: str, order: str | None, *, keeps_clock: bool = False) -> str:
    """A TIMESTAMP. One with an offset is moved to UTC, unless it `keeps_clock`."""
    groups = r"'\3-\1-\2'" if order == "mdy" else r"'\3-\2-\1'"
    iso = text
    for pattern, replacement in (
        (r"^(\d{4})(\d\d)(\d\d)$", r"'\1-\2-\3'"),
        (_YEAR_FIRST, r"'\1-\2-\3'"),
        (_DOTTED, groups),
        (SLASHED, groups),
    ):
        iso = f"regexp_replace({iso}, {literal(pattern)}, {replacement})"
    offset = r" ?(Z|UTC|[+-]\d\d(:?\d\d)?)"
    zoned = f"regexp_replace({iso}, {literal(offset + '$')}, '')"
    if not keeps_clock:
        # DuckDB takes an offset only after seconds, and with no space before it.
        parts = literal(rf"(\d:\d\d)(:\d\d(?:\.\d+)?)?{offset}$")
        tidy = rf"replace(regexp_replace({iso}, {parts}, '\1\2~\3'), 'UTC', 'Z')"
        padded = rf"regexp_replace({tidy}, '([T ]\d\d?:\d\d)~', '\1:00')"
        zoned = f"TRY_CAST(replace({padded}, '~', '') AS TIMESTAMPTZ)"
    halves = "['%Y-%m-%d %I:%M:%S %p', '%Y-%m-%d %I:%M %p']"
    named = f"try_strptime({text}, [{', '.join(map(literal, _NAMED_MONTHS))}])"
    return _first(
        [
            (_is(text, f"{_DAY}({_CLOCK})?"), f"TRY_CAST({text} AS TIMESTAMP)"),
            (_is(iso, f"{_DAY}({_CLOCK})?"), f"TRY_CAST({iso} AS TIMESTAMP)"),
            (_is(iso, f"{_DAY}{_CLOCK}{offset}"), f"TRY_CAST({zoned} AS TIMESTAMP)"),
            (_is(iso, f"{_DAY}{_CLOCK} [AaPp][Mm]"), f"try_strptime({iso}, {halves})"),
            (_is(text, r".*\b\d{4}\b.*"), named),
        ]
    )


def _is(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def _first(cases: Sequence[tuple[str, str]], otherwise: str = "NULL") -> str:
    return f"CASE {' '.join(f'WHEN {test} THEN {value}' for test, value in cases)} ELSE {otherwise} END"


def _sizes(type_: exp.DataType) -> list[int]:
    return [int(size.name) for size in type_.expressions if size.name.isdigit()]
