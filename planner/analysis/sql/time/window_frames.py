"""Works out which rows a window that is ordered by time can read."""

from __future__ import annotations

from typing import Final

from planner.analysis.sql.dialects import FRAME_ENDS_AT_PEERS, MAY_DROP_NULL_ORDER
from planner.analysis.sql.terms.algebra import NULL
from planner.analysis.sql.terms.term import Op, Term, operand
from planner.analysis.sql.time.monotonic import Bounds, shift
from planner.analysis.sql.time.timeline import TimeKind, span_of

_LOOK_BACK: Final = frozenset({"RowNumber", "Rank", "DenseRank"})
_PICK_FROM_THE_FRAME: Final = frozenset({"FirstValue", "LastValue", "NthValue"})
_SEE_EVERYTHING: Final = frozenset({"Ntile", "PercentRank", "CumeDist"})
_ORDERED_AS_TIME: Final = frozenset(
    {TimeKind.DATE, TimeKind.STAMP, TimeKind.ZONED, TimeKind.ISO, TimeKind.UNKNOWN}
)

# How far past the current row's time one end of a frame can lie. None is any distance.
_Distance = int | None


def frame_bounds(over: Term, current: Bounds, kind: TimeKind, dialect: str) -> Bounds | None:
    """Bounds on the first sort key of the rows in a frame, given those of the current row."""
    key = over.args[2].args[0]
    if kind not in _ORDERED_AS_TIME or key.data is None:
        return None
    descending, nulls_first = key.data
    before, after = _extent(over, kind, dialect)
    # An open end takes in the rows whose key is NULL, if they sort on that side.
    ends = [before if nulls_first else after]
    if dialect in MAY_DROP_NULL_ORDER and nulls_first == descending:
        ends = [before, after]
    if None in ends and not _never_null(key.args[0]):
        return None
    back, forward = (after, before) if descending else (before, after)
    low = None if back is None or current.low is None else current.low + shift(-back)
    high = None if forward is None or current.high is None else current.high + shift(forward)
    return None if low is None and high is None else Bounds(low, high)


def _extent(over: Term, kind: TimeKind, dialect: str) -> tuple[_Distance, _Distance]:
    call, _, _, frame = over.args[:4]
    while call.op in ("Filter", "IgnoreNulls", "RespectNulls"):
        call = call.args[0]
    has_own_order = any(arg.op in ("Order", Op.SORT) for arg in call.args)
    if call.op in _SEE_EVERYTHING or call.op == "Anonymous" or has_own_order:
        return None, None
    if call.op in ("Lag", "Lead"):
        offset = operand(call, "offset")
        if offset is not None and not (offset.op == Op.NUMBER and offset.data.isdecimal()):
            return None, None
        return (None, 0) if call.op == "Lag" else (0, None)
    if frame == NULL and call.op in _PICK_FROM_THE_FRAME and dialect not in FRAME_ENDS_AT_PEERS:
        return None, None
    if call.op in _LOOK_BACK or frame == NULL:
        return None, 0
    return _end(frame, "start", "PRECEDING", kind), _end(frame, "end", "FOLLOWING", kind)


def _end(frame: Term, name: str, outward: str, kind: TimeKind) -> _Distance:
    edge = operand(frame, name)
    if edge is None or edge == "CURRENT ROW":
        return 0
    if not isinstance(edge, Term):
        return None
    span = span_of(edge)
    if span is None or min(span) < 0:
        return None
    if operand(frame, f"{name}_side") != outward:
        return 0
    by_time = operand(frame, "kind") == "RANGE" and (edge.op == "Interval" or kind is TimeKind.DATE)
    return max(span) if by_time and kind is not TimeKind.ZONED else None


def _never_null(term: Term) -> bool:
    while term.op == Op.REF and term.args[0].inner[0].op in (Op.TABLE, Op.GROUP, Op.WRAP):
        term = term.inner[0]
    return term.op == Op.SLOT and bool(term.note.not_null)
