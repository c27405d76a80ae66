"""Finds consumers' queries that a change stops from compiling, by compiling them over empty tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from planner.analysis.graph import Impacts
from planner.analysis.sql import table_key
from planner.contracts.consumers.audience import Audience
from planner.contracts.consumers.breaks import Break
from planner.contracts.consumers.schema import Compiled, stored_tables
from planner.contracts.rules.findings import Severity

Types = Mapping[str, Mapping[str, exp.DataType | None]]


def unbound(before: Audience, after: Audience, impacts: Impacts) -> Iterator[Break]:
    """Queries that compiled and no longer do, say for a new type, or for a name that became ambiguous."""
    for consumer in after.consumers:
        query = after.query_of(consumer)
        if not isinstance(query, Compiled) or query.unresolved:
            continue
        reshaped = [
            read
            for read in after.reads_of(consumer)
            if (impact := impacts.by_key.get(read.key))
            and read.is_queried
            and (impact.reshaped or impact.gone)
        ]
        old, new = ({key: side.schema.types(key) or {} for key in query.reads} for side in (before, after))
        if not reshaped or not all((*old.values(), *new.values())):
            continue
        fault = _compile_error(_over(query.tree, _where_both_know(new, old)))
        if fault and not _compile_error(_over(query.tree, _where_both_know(old, new))):
            # Another engine's rules for types are not DuckDB's.
            is_sure = after.schema.engine == "duckdb"
            phrase = (
                f"has a query that {'no longer compiles' if is_sure else 'may no longer compile'}: {fault}"
            )
            advice = "Mend the query with its owner, or ship the change as a new version."
            severity = Severity.ERROR if is_sure else Severity.WARNING
            yield Break("consumer-query", reshaped[0], phrase, advice, severity=severity)


def _compile_error(query: exp.Query) -> str | None:
    """Why the query does not compile in an empty DuckDB, which reaches no file or warehouse, or None."""
    import duckdb

    try:
        with closing(duckdb.connect(config={"enable_external_access": False, "threads": 1})) as connection:
            connection.execute(f"DESCRIBE {query.sql('duckdb', unsupported_level=ErrorLevel.IGNORE)}")
    except (duckdb.Error, SqlglotError) as error:
        cause = str(error).partition("\n")[0].removeprefix("Binder Error: ")
        return cause.split(". ")[0].split(" (use:")[0].rstrip(".!")
    return None


def _where_both_know(types: Types, other: Types) -> Types:
    """A type that only became known, or unknown, has not changed."""
    return {
        key: {name: type_ if other[key].get(name, type_) else None for name, type_ in columns.items()}
        for key, columns in types.items()
    }


def _over(query: exp.Query, types: Types) -> exp.Query:
    tree = query.copy()
    for table in stored_tables(tree):
        columns = (
            exp.alias_(exp.cast(exp.null(), type_) if type_ else exp.null(), name, quoted=True)
            for name, type_ in types[table_key(table)].items()
        )
        source = exp.select(*columns).subquery(copy=False)
        for part in ("alias", "joins", "laterals", "pivots"):
            source.set(part, table.args.get(part))
        table.replace(source)
    return tree
