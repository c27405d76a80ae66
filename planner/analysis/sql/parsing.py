"""Parses SQL that the engine will run as it is written, and notes what sqlglot's tree leaves out.

SQLMesh sends the SQL that it generates from a tree, so for a model the tree says everything. A plain SQL file
reaches the engine as text. There `INTERVAL '1.5 hour'` is not `INTERVAL '1.5' HOUR`, and `{'orderId': 1}` is
not `{'orderID': 1}`, although each pair gives one normalized tree.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Final

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.parser import Parser
from sqlglot.tokens import Token, TokenType

# In the meta of an operand: the literals and arguments of its text that its tree has changed or dropped.
_LOST: Final = "lost"
# In the meta of a query: its names, as they were before they were normalized.
_CASING: Final = "casing"

_WHOLE_INTERVAL: Final = re.compile(r"'?\s*-?[0-9]+\s*[a-zA-Z]*\s*'?")
_NAMES: Final = (TokenType.VAR, TokenType.IDENTIFIER)
_BEFORE_ARGUMENT: Final = (TokenType.L_PAREN, TokenType.COMMA, TokenType.DOT)
_AFTER_ARGUMENT: Final = (TokenType.R_PAREN, TokenType.COMMA)


def parse_as_written(text: str, dialect: str) -> list[exp.Expr]:
    """The statements of the text, with their names normalized."""
    reader = Dialect.get_or_raise(dialect)
    trees = _noting_losses(reader.parser_class)(dialect=reader).parse(reader.tokenize(text), text)
    return [_normalized(tree, dialect) for tree in trees if tree and not isinstance(tree, exp.Semicolon)]


def invalid_sql(error: Exception) -> str:
    """A parser's error as a phrase that follows "the query"."""
    faults = error.errors if isinstance(error, ParseError) else []
    where = f" at line {faults[0]['line']}, near {faults[0]['highlight']}" if faults else ""
    return f"is not valid SQL{where}"


def tables_read(query: exp.Query) -> list[exp.Table]:
    """The tables and table functions that a query reads, without its own CTEs."""
    ctes = {
        id(table)
        for scope in traverse_scope(query)
        for table in scope.tables
        if not table.db and table.name in scope.cte_sources
    }
    return [table for table in query.find_all(exp.Table) if id(table) not in ctes]


def drop_schemas_from_columns(query: exp.Query, tables: Sequence[exp.Table]) -> None:
    """Turns `shop.orders.id` into `orders.id`, so that an alias can stand for each of the `tables`."""
    qualifiers = {(table.db, table.name) for table in tables}
    for column in query.find_all(exp.Column):
        if (column.db, column.table) in qualifiers:
            column.set("db", None)
            column.set("catalog", None)


def lost_from(node: exp.Expr) -> tuple[str, ...]:
    """What the text of this operand says and its tree does not."""
    return tuple(node.meta.get(_LOST, ()))


def lost_within(query: exp.Expr) -> tuple[tuple[str, ...], ...]:
    """The same for every node of a query, in order. It is empty if nothing was lost."""
    losses = tuple(lost_from(node) for node in query.dfs())
    return losses if any(losses) else ()


def casing_of(query: exp.Expr) -> tuple[str, ...]:
    """A query's names as they were typed. They count wherever the engine turns a name into data."""
    return tuple(query.meta.get(_CASING, ()))


def _normalized(tree: exp.Expr, dialect: str) -> exp.Expr:
    # The parser takes the column in `MAP {k: 1}` for a label.
    for entry in [entry for node in tree.find_all(exp.ToMap) for entry in node.this.expressions]:
        if isinstance(entry.this, exp.Identifier):
            entry.set("this", exp.Column(this=entry.this))
    names = list(tree.find_all(exp.Identifier, bfs=False))
    typed = [name.name for name in names]
    for name in filter(_names_a_field, names):
        name.meta["case_sensitive"] = True
    normalize_identifiers(tree, dialect, store_original_column_identifiers=True)
    if typed != [name.name for name in names]:
        tree.meta[_CASING] = typed
    return tree


def _names_a_field(name: exp.Identifier) -> bool:
    """Whether it is a key of a struct or of a JSON value, which keeps its case."""
    parent = name.parent
    if isinstance(parent, exp.PropertyEQ):
        return name.arg_key == "this"
    if isinstance(parent, exp.Dot):
        return name.arg_key == "expression" and not isinstance(parent.parent, exp.Table)
    return isinstance(parent, exp.ColumnDef) and isinstance(parent.parent, exp.DataType)


@cache
def _noting_losses(base: type[Parser]) -> type[Parser]:
    def parse_operand(parser: Parser) -> exp.Expr | None:
        first = parser._index
        node = base._parse_unary(parser)
        if node and not isinstance(node, exp.Paren | exp.Column):
            written = Counter(_values_in_text(parser._tokens[first : parser._index]))
            lost = [*(written - Counter(_values_in_tree(node))).elements()] if written else []
            if lost:
                node.meta[_LOST] = (*lost_from(node), *lost)
        return node

    return type(base.__name__, (base,), {"_parse_unary": parse_operand})


def _values_in_text(tokens: Sequence[Token]) -> Iterator[str]:
    """The strings, the numbers, and the names that are a whole argument."""
    for index, token in enumerate(tokens):
        before = tokens[index - 1].token_type if index else None
        after = tokens[index + 1].token_type if index + 1 < len(tokens) else None
        if token.token_type in (TokenType.STRING, TokenType.NUMBER):
            value = f"'{token.text}'" if token.token_type is TokenType.STRING else token.text
            # A whole number of one unit means the same however it is spelled.
            if before is not TokenType.INTERVAL or not _WHOLE_INTERVAL.fullmatch(value):
                yield value
        elif token.token_type in _NAMES and before in _BEFORE_ARGUMENT and after in _AFTER_ARGUMENT:
            yield token.text.upper()


def _values_in_tree(root: exp.Expr) -> Iterator[str]:
    for node in root.dfs():
        yield from lost_from(node)
        if isinstance(node, exp.Literal):
            yield f"'{node.name}'" if node.is_string else node.name
        if isinstance(node, exp.Var | exp.Identifier):
            yield node.name.upper()
        # A unit or a struct's key can be written as a string, and a unit in any case.
        if isinstance(node, exp.Var | exp.Literal) and node.arg_key == "unit":
            yield from (f"'{node.name.upper()}'", f"'{node.name.lower()}'", node.name.upper())
        elif isinstance(node, exp.Identifier) and isinstance(node.parent, exp.PropertyEQ):
            yield f"'{node.name}'"
