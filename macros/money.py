from sqlglot import exp
from sqlmesh import macro


@macro()
def to_dollars(evaluator, cents):
    """Multiplies, because dividing by 100 would go through a float."""
    return exp.cast(exp.paren(cents) * exp.Literal.number("0.01"), "DECIMAL(12, 2)")
