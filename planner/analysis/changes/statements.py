"""Recognizes the statements that leave a model's data alone. Any other statement may do anything."""

from __future__ import annotations

import re
from typing import Final

from sqlglot import exp

from planner.domain.model import Model, Statement

ANY_NAME: Final = "*"

_INDEXES: Final = frozenset(
    {"INDEX", "CLUSTERED INDEX", "NONCLUSTERED INDEX", "COLUMNSTORE INDEX", "CLUSTERED COLUMNSTORE INDEX"}
)
_COMMANDS: Final = frozenset({"GRANT", "REVOKE", "COMMENT", "ANALYZE", "VACUUM"})
_LITERAL_PARTS: Final = (exp.Literal, exp.Null, exp.Boolean, exp.Neg, exp.Paren, exp.Alias, exp.Identifier)


def is_harmless(statement: Statement) -> bool:
    """Whether it changes neither stored rows nor what the query computes."""
    if statement.stage == "on_virtual_update":
        return True
    return statement.rendered is not None and all(map(_leaves_data_alone, statement.rendered))


def names_within_reach(model: Model) -> frozenset[str]:
    """The words of its other statements, in lower case: any may name a function or table that they write.

    Holds `ANY_NAME` if a statement is known only when it runs.
    """
    words = set()
    for statement in model.logic.statements:
        if statement.rendered is None and not is_harmless(statement):
            words.add(ANY_NAME)
        elif not is_harmless(statement):
            for part in statement.rendered or ():
                words.update(re.findall(r"\w+", part.sql(model.dialect, comments=False).lower()))
    return frozenset(words)


def _leaves_data_alone(node: exp.Expr) -> bool:
    match node:
        case exp.Grant() | exp.Revoke() | exp.Comment() | exp.Analyze() | exp.Semicolon():
            return True
        case exp.Create() if node.kind in _INDEXES:
            # With T-SQL's IGNORE_DUP_KEY, a unique index silently discards rows.
            return not any(option.name.upper() == "IGNORE_DUP_KEY" for option in node.find_all(exp.Property))
        case exp.Create() if node.kind == "SCHEMA":
            # OR REPLACE empties the schema, and CLONE fills it.
            return not (node.args.get("replace") or node.args.get("clone"))
        case exp.Drop():
            return node.kind == "INDEX"
        case exp.Select():
            return all(isinstance(part, _LITERAL_PARTS) for part in node.walk() if part is not node)
        case exp.Command():
            # The rest of a command is unparsed text, where a second statement could follow.
            return node.name.upper() in _COMMANDS and ";" not in node.text("expression")
    return False
