import pytest
from sqlglot import exp, parse_one

from planner.analysis.changes.rules import findings
from planner.analysis.graph.walk import assess
from planner.analysis.sql import table_key
from planner.domain.model import Logic, Model

KEY = '"shop"."orders"'


@pytest.fixture
def version():
    """Builds a model from its query. With `text`, the file holds more than the query."""

    def build(
        sql="SELECT id FROM raw.orders", *, text=None, statements=(), audits=(), obstacle=None, **fields
    ):
        tree = parse_one(sql, "duckdb")
        defaults = {
            "name": "shop.orders",
            "source": sql,
            "parents": frozenset(table_key(table) for table in tree.find_all(exp.Table) if table.db),
            "path": "models/orders.sql",
            "revision": repr((sql, statements, audits, fields)),
        }
        return Model(
            KEY,
            dialect="duckdb",
            engine="duckdb",
            has_statements=bool(statements),
            load_text=lambda: text or sql,
            load_logic=lambda: Logic(tree, tree, obstacle, tuple(statements)),
            load_audits=lambda: tuple(audits),
            **defaults | fields,
        )

    return build


@pytest.fixture
def explain(version):
    """The findings for two versions, each a model or just its query."""

    def run(old, new):
        old, new = (version(side) if isinstance(side, str) else side for side in (old, new))
        (impact,) = assess({KEY: old}, {KEY: new}, [KEY])
        return findings(impact.edit)

    return run
