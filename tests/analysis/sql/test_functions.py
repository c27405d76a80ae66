"""Every function that sqlglot knows, in every dialect whose tables the planner can copy."""

from collections import defaultdict
from functools import cache, reduce

import pytest
from sqlglot import Dialect, ErrorLevel, exp, parse_one
from sqlglot.optimizer.annotate_types import annotate_types

from planner.analysis.sql import Slot, Table, analyze, formula
from planner.analysis.sql.functions import Role, role_of
from planner.engines.profiles import ENGINES

NAMES = "abcdef"
INT = exp.DataType.build("INT")
SOURCE = Table("t", {name: Slot(name, INT) for name in NAMES})
# The order of their operands does not matter.
COMMUTATIVE = (exp.Add, exp.Mul, exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.And, exp.Or)
# Two spellings of one thing, each as it is taken here.
SYNONYMS = {"CEILING(": "CEIL(", "LOG(": "LN(", "TIMESTAMP_LTZ": "TIMESTAMP"}


def meaning(values, dialect):
    items = [exp.alias_(value, name) for name, value in values.items()]
    return analyze(exp.Select(expressions=items).from_("t", copy=False), lambda _: SOURCE, dialect)


def sent(call, dialect):
    return call.sql(dialect, identify=True, unsupported_level=ErrorLevel.IGNORE)


def parsed(name, arguments, dialect):
    """The call with the types that SQLMesh guesses, or None if sqlglot cannot parse or write it."""
    try:
        call = parse_one(f"{name}({', '.join(arguments)})", dialect)
        for column in call.find_all(exp.Column):
            column.type = INT
        call = annotate_types(call, dialect=dialect, overwrite_types=False)
        return call if sent(call, dialect) else None
    except Exception:
        return None


@cache
def calls(dialect):
    """Each function with as many arguments as it takes: its name, those arguments, and the call."""
    parser = Dialect.get_or_raise(dialect).parser_class
    found = {}
    for name in sorted({*parser.FUNCTIONS, *parser.FUNCTION_PARSERS}):
        for count in range(len(NAMES), 0, -1):
            if call := parsed(name, NAMES[:count], dialect):
                found.setdefault(repr(call), (name, NAMES[:count], call))
                break
    return list(found.values())


def plain(text):
    return reduce(lambda text, pair: text.replace(*pair), SYNONYMS.items(), text.upper())


def renamed(node):
    is_collation = isinstance(node.parent, exp.Collate) and node.arg_key == "expression"
    if isinstance(node, exp.Column) and not is_collation:
        node.set("this", exp.to_identifier(f"old_{node.name}", quoted=True))
    return node


@pytest.mark.parametrize("dialect", sorted(ENGINES))
def test_a_formula_is_the_sql_that_would_be_sent_for_the_users_call(dialect):
    old = meaning({f"old_{name}": exp.column(name) for name in NAMES}, dialect)
    scalar, derived = 0, 0
    # A cast of a column to its own type is that column.
    for name, _, call in (each for each in calls(dialect) if not each[2].is_cast or each[2].to != INT):
        scalar += role_of(call, dialect) is Role.SCALAR
        if found := formula(old, meaning({"x": call}, dialect), "x", dialect):
            derived += 1
            assert sent(found, dialect) == sent(call.transform(renamed), dialect), name
    assert derived > 0.95 * scalar > 250


@pytest.mark.parametrize("dialect", sorted(ENGINES))
def test_two_calls_are_equal_only_if_the_same_sql_would_be_sent(dialect):
    alike = defaultdict(set)
    for name, arguments, call in calls(dialect):
        variants = (parsed(name, other, dialect) for other in (arguments[::-1], arguments[:-1]))
        for variant in filter(None, (call, *variants)):
            found = meaning({"x": variant}, dialect)
            if not found.obstacle and not isinstance(variant.unnest(), COMMUTATIVE):
                alike[found.rows.fingerprint, found.column("x").fingerprint].add(
                    plain(sent(variant, dialect))
                )
    assert len(alike) > 1000
    assert [sorted(texts) for texts in alike.values() if len(texts) > 1] == []
