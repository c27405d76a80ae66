"""One table joined to itself in every way: queries that get one fingerprint must give one result.

PLANNER_SQL_JOINED sets how many sources a query has.
"""

import os
from collections import defaultdict
from itertools import product

from tests.analysis.sql.warehouse import fill, meaning, run

USES = int(os.environ.get("PLANNER_SQL_JOINED", "3"))
KINDS = ("INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
SOURCES = ("c", "(SELECT x.id, y.tier, y.name FROM c x RIGHT JOIN c y ON x.tier = y.id)")


def chains(uses):
    """Each FROM clause, with the aliases that a select list can read."""
    if uses == 1:
        yield from ((f"{source} t1", ["t1"]) for source in SOURCES)
        return
    new = f"t{uses}"
    for (clause, aliases), kind, source in product(chains(uses - 1), KINDS, SOURCES):
        for old in aliases:
            readable = aliases if kind in ("SEMI", "ANTI") else [*aliases, new]
            yield f"{clause} {kind} JOIN {source} {new} ON {old}.id = {new}.tier", readable


def test_no_two_uses_of_a_table_are_taken_for_one():
    alike = defaultdict(list)
    for clause, aliases in chains(USES):
        found = meaning(f"SELECT {', '.join(f'{alias}.name AS {alias}' for alias in aliases)} FROM {clause}")
        assert found.obstacle is None, clause
        assert len({column.fingerprint for column in found.columns}) == len(aliases), clause
        for column in found.columns:
            alike[found.rows.fingerprint, column.fingerprint].append(
                f"SELECT {column.name}.name FROM {clause}"
            )

    groups = [queries for queries in alike.values() if len(queries) > 1]
    assert groups
    for connection in map(fill, (2, 3)):
        # DuckDB 1.5's optimizer gives wrong rows for a few chains of four, where SQLite agrees with this.
        connection.execute("PRAGMA disable_optimizer")
        for first, *others in groups:
            for other in others:
                assert run(first, connection) == run(other, connection), (first, other)
