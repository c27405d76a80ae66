"""Finds the line of a column, clause or setting in a model's text, since rendered trees keep no lines.

The text holds macros and Jinja that no SQL parser takes, so it is only cut into tokens and clauses.
Every lookup answers None where it finds nothing.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Final, NamedTuple

from planner.analysis.changes.tokens import CLOSING, OPENING, Token, Tokens, tokenize
from planner.domain.model import Kind, Model

_QUERY_STARTS: Final = frozenset({"select", "with", "from", "(", "pivot", "unpivot", "values"})
_KEYWORDS: Final = frozenset(
    {"select", "from", "join", "where", "group", "having", "qualify", "window", "order", "limit", "offset"}
    | {"fetch", "union", "intersect", "except"}
)


def _split(tokens: Tokens, separator: str, depth: int) -> list[Tokens]:
    cuts, in_between = [-1], False
    for index, token in enumerate(tokens):
        if token.depth == depth and token.bare in (separator, "between"):
            if token.bare == separator and not (in_between and separator == "and"):
                cuts.append(index)
            in_between = token.bare == "between"
    return [tokens[start + 1 : end] for start, end in pairwise([*cuts, len(tokens)]) if start + 1 < end]


def _first(tokens: Iterable[Token], *texts: str) -> int | None:
    wanted = {text.lower() for text in texts}
    return next((token.line for token in tokens if token.text in wanted), None)


def _likeness(words: frozenset[str], tokens: Tokens) -> float:
    others = {token.text for token in tokens}
    return len(words & others) / (len(words | others) or 1)


class _Piece(NamedTuple):
    """A clause from its keyword on, or one item of a select list."""

    cte: str
    tokens: Tokens


@dataclass
class _Bracket:
    cte: str
    holds_query: bool
    clause_at: int | None = None


def _starts_clause(tokens: Tokens, index: int) -> bool:
    word = tokens[index].bare.removeprefix("@")
    if word not in _KEYWORDS:
        return False
    before = [token.bare for token in tokens[max(index - 2, 0) : index]]
    last = before[-1] if before else ""
    if last in (".", "within") or (last == "as" and word != "select") or (last, word) == ("*", "except"):
        return False
    return before not in (["is", "distinct"], ["not", "distinct"])


def _cte_name(tokens: Tokens, bracket: int) -> str | None:
    index = bracket - 1
    while index > 0 and tokens[index].bare in ("materialized", "not"):
        index -= 1
    if index < 1 or tokens[index].bare != "as":
        return None
    index -= 1
    while index > 0 and (tokens[index].bare in ("(", ")") or tokens[index].depth > tokens[bracket].depth):
        index -= 1
    return tokens[index].text


def _clauses(tokens: Tokens) -> Iterator[_Piece]:
    stack = [_Bracket("", holds_query=True)]
    for index, token in enumerate(tokens):
        top = stack[-1]
        if token.bare in OPENING:
            holds_query = index + 1 < len(tokens) and tokens[index + 1].bare in _QUERY_STARTS
            stack.append(_Bracket(_cte_name(tokens, index) or top.cte, holds_query))
        elif token.bare in CLOSING and len(stack) > 1:
            if stack.pop().clause_at is not None:
                yield _Piece(top.cte, tokens[top.clause_at : index])
        elif top.holds_query and _starts_clause(tokens, index):
            if top.clause_at is not None:
                yield _Piece(top.cte, tokens[top.clause_at : index])
            top.clause_at = index
    yield from (
        _Piece(open_.cte, tokens[open_.clause_at :]) for open_ in stack if open_.clause_at is not None
    )


def _select_list(clause: Tokens) -> list[Tokens]:
    depth, words = clause[0].depth, [token.bare for token in clause[1:3]]
    start = 2 if words[:1] in (["distinct"], ["all"]) else 1
    if words == ["distinct", "on"]:
        start = next((at + 1 for at in range(4, len(clause)) if clause[at].depth == depth), len(clause))
    return _split(clause[start:], ",", depth)


def _output_names(item: Tokens) -> set[str]:
    depth = item[0].depth
    outer = [token for token in item if token.depth == depth]
    marks = [token.bare for token in outer]
    if marks[1:2] == [":"]:
        return {item[0].text}
    if marks[0] == "*" or marks[1:3] == [".", "*"]:
        return {"*"} | {name.text for word, name in pairwise(item) if word.bare == "as"}
    if marks[0] in ("cast", "try_cast") and len(outer) == 3:
        return {name.text for name, word in pairwise(item) if word.bare == "as"}
    if "::" in marks and "as" not in marks:
        return {outer[marks.index("::") - 1].text, outer[-1].text}
    return {item[-1].text}


@dataclass(frozen=True)
class SqlFile:
    """The part of a SQL file that belongs to one model or audit."""

    dialect: str = ""
    header: Tokens = ()
    """Its MODEL or AUDIT block."""
    query: Tokens = ()
    statements: Sequence[Tokens] = field(default=(), repr=False)

    def start(self) -> int | None:
        return next((tokens[0].line for tokens in (self.header, self.query) if tokens), None)

    def body(self) -> int | None:
        return self.query[0].line if self.query else None

    def column(self, name: str, sql: str = "", cte: str = "", position: int | None = None) -> int | None:
        """Where `name` is defined. `sql` and `cte` choose among several places; `position` finds
        it in the later branches of a UNION, which need not name it."""
        name, cte = name.lower(), cte.lower()
        items = [*self._items.get(name, ()), *self._items.get((cte, position), ())]
        if not items:
            stars = [item for item in self._items.get("*", ()) if item.cte == cte]
            return self.declaration(name) or (stars[0].tokens[0].line if stars else None)
        words = self._words(sql)

        def rank(item: _Piece) -> tuple[bool, float, int]:
            alike = _likeness(words | {name, "as"}, item.tokens) if sql else 0
            return item.cte == cte, alike, -item.tokens[0].depth

        best: _Piece = max(items, key=rank)
        return best.tokens[0].line

    def declaration(self, name: str) -> int | None:
        """Where the MODEL block's `columns` lists `name`."""
        return self._declared.get(name.lower())

    def read(self, name: str, qualifiers: Iterable[str] = ()) -> int | None:
        """Where the query first reads a column, by one of these table aliases if it does so."""
        places = self._reads.get(name.lower(), [])
        wanted = {qualifier.lower() for qualifier in qualifiers}
        fitting = [line for qualifier, line in places if qualifier in wanted]
        return next(iter(fitting or [line for _, line in places]), None)

    def mention(self, name: str) -> int | None:
        """Where a macro, variable or table is first named."""
        spellings = (f"@{name}", name, f"'{name}'")
        others = [token for tokens in (self.header, *self.statements) for token in tokens]
        return _first(self.query, spellings[0]) or _first([*self.query, *others], *spellings)

    def clause(self, keywords: Iterable[str], sql: str = "", cte: str = "", part: str = "") -> int | None:
        """The clause that is most like `sql`, and within it the condition that is most like `part`."""
        wanted, words = set(keywords), self._words(sql)
        clauses = [piece for piece in self._clauses if piece.tokens[0].bare.removeprefix("@") in wanted]
        if not clauses:
            return None
        best = max(clauses, key=lambda piece: (piece.cte == cte.lower(), _likeness(words, piece.tokens)))
        conditions = _split(
            best.tokens[1:], "," if best.tokens[0].bare == "select" else "and", best.tokens[0].depth
        )
        if not part or not conditions:
            return best.tokens[0].line
        words = self._words(part)
        return max(conditions, key=lambda tokens: _likeness(words, tokens))[0].line

    def setting(self, name: str) -> int | None:
        """Where the MODEL block sets a property, or one of its kind's."""
        tokens = self._properties.get(name) or self._properties.get(name.removesuffix("s"))
        return tokens[0].line if tokens else None

    def audit(self, name: str, arguments: str = "") -> int | None:
        """Where the MODEL block lists an audit; of several uses, the one that is given `arguments`.
        For a single word, the line of that word."""
        listed, words = self._properties.get("audits", ()), self._words(arguments)
        uses = [use for use in _split(listed[2:-1], ",", 2) if use[0].text == name.lower()]
        best = max(uses, key=lambda use: _likeness(words, use), default=listed)
        return _first(best, arguments) or _first(best, name)

    def statement(self, sql: str, word: str = "") -> int | None:
        """Where the statement that is most like `sql` starts, or where it holds `word`."""
        words = self._words(sql)
        best = max(self.statements, key=lambda tokens: _likeness(words, tokens), default=())
        if _likeness(words, best) < 0.5:
            return None
        return _first(best, word) or best[0].line

    def _words(self, sql: str) -> frozenset[str]:
        return frozenset(token.text for token in tokenize(sql, self.dialect))

    @cached_property
    def _clauses(self) -> list[_Piece]:
        return sorted(_clauses(self.query), key=lambda piece: piece.tokens[0].line)

    @cached_property
    def _items(self) -> dict[str | tuple[str, int | None], list[_Piece]]:
        items = defaultdict[str | tuple[str, int | None], list[_Piece]](list)
        for cte, clause in self._clauses:
            if clause[0].bare == "select":
                for position, item in enumerate(_select_list(clause)):
                    items[cte, position].append(_Piece(cte, item))
                    for name in _output_names(item):
                        items[name].append(_Piece(cte, item))
        return items

    @cached_property
    def _reads(self) -> dict[str, list[tuple[str, int]]]:
        reads = defaultdict[str, list[tuple[str, int]]](list)
        edge = Token("", 0, 0)
        padded = [edge, edge, *self.query, edge]
        for owner, before, token, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False):
            if before.bare not in ("as", "::", "from", "join") and after.bare not in ("(", "."):
                reads[token.text].append((owner.text if before.bare == "." else "", token.line))
        return reads

    @cached_property
    def _properties(self) -> dict[str, Tokens]:
        outer = {tokens[0].text: tokens for tokens in _split(self.header[2:-1], ",", 1)}
        return {tokens[0].text: tokens for tokens in _split(outer.get("kind", ())[3:-1], ",", 2)} | outer

    @cached_property
    def _declared(self) -> dict[str, int]:
        declared = _split(self._properties.get("columns", ())[2:-1], ",", 2)
        return {tokens[0].text: tokens[0].line for tokens in declared}


@dataclass(frozen=True)
class PlainFile(SqlFile):
    """A Python model, or a YAML file of external models: names are looked up as words."""

    text: str = ""
    name: str = ""

    def start(self) -> int | None:
        last_part = self.name.rpartition(".")[2].strip('"')
        named = re.compile(r"\W+".join(map(re.escape, re.findall(r"\w+", self.name))) + r"\b", re.IGNORECASE)
        lines = [line for line, _ in self._places.get(last_part.lower(), ())]
        return next((line for line in lines if named.search(self._lines[line - 1])), None)

    def body(self) -> int | None:
        return self._find("def")

    def column(self, name: str, sql: str = "", cte: str = "", position: int | None = None) -> int | None:
        return self.declaration(name) or self._find(name)

    def declaration(self, name: str) -> int | None:
        return self._find(name, ":")

    def read(self, name: str, qualifiers: Iterable[str] = ()) -> int | None:
        return self._find(name)

    def mention(self, name: str) -> int | None:
        return self._find(name)

    def setting(self, name: str) -> int | None:
        return self._find(name, "=:") or self._find(name.removesuffix("s"), "=:")

    def audit(self, name: str, arguments: str = "") -> int | None:
        return self._find(name)

    def _find(self, word: str, followed_by: str = "") -> int | None:
        places = self._places.get(word.lower(), ())
        lines = [line for line, mark in places if not followed_by or (mark and mark in followed_by)]
        # A file can hold several models, so what follows this one's name comes first.
        return min(lines, key=lambda line: (line < self._anchor, abs(line - self._anchor)), default=None)

    @cached_property
    def _anchor(self) -> int:
        return self.start() or 0

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _places(self) -> dict[str, list[tuple[int, str]]]:
        places = defaultdict[str, list[tuple[int, str]]](list)
        for number, line in enumerate(self._lines, 1):
            if not line.lstrip().startswith("#"):
                for word, mark in re.findall(r"(\w+)[\"']?\s*([:=]?)", line.lower()):
                    places[word].append((number, mark))
        return places


def _is_block(tokens: Tokens, word: str) -> bool:
    return [token.bare for token in tokens[:2]] == [word, "("]


def _is_marker(tokens: Tokens) -> bool:
    return len(tokens) == 1 and tokens[0].bare.startswith(("jinja_", "on_virtual_update_"))


def sql_file(text: str | None, dialect: str = "", audit: str | None = None) -> SqlFile:
    """The model in `text`, or else the audit of this name."""
    header: Tokens = ()
    own: list[Tokens] = []
    audit_header: Tokens = ()
    for tokens in _split(tokenize(text or "", dialect), ";", 0):
        if _is_marker(tokens):
            continue
        if _is_block(tokens, "audit"):
            audit_header = tokens
        elif audit_header:
            found = SqlFile(dialect, audit_header, tokens)
            name = "".join(token.text.strip("'") for token in found._properties.get("name", ())[1:])
            if audit and name == audit.lower():
                return found
            audit_header = ()
        elif _is_block(tokens, "model"):
            header = tokens
        else:
            own.append(tokens)
    if audit:
        return SqlFile(dialect)
    queries = [tokens for tokens in own if tokens[0].bare in _QUERY_STARTS]
    # A query can also be one call of a macro.
    calls = [tokens for tokens in own if tokens[0].bare[:1] in ("@", "{") and tokens[0].bare != "@def"]
    query = max(queries or calls, key=len, default=())
    return SqlFile(dialect, header, query, [tokens for tokens in own if tokens is not query])


@lru_cache(maxsize=4)
def file_of(model: Model | None) -> SqlFile:
    if model is None or model.text is None:
        return SqlFile()
    if (model.path or "").endswith((".py", ".yaml", ".yml")):
        return PlainFile(text=model.text, name=model.name)
    return sql_file(model.text, model.dialect, model.name if model.kind is Kind.AUDIT else None)
