"""One query's meaning: what each column and the row set depend on, and their fingerprints."""

from planner.sql.analysis import analyze, as_stored, as_view, opaque
from planner.sql.clock import display, placeholder, template
from planner.sql.datatypes import same_type, widens
from planner.sql.meaning import Catalog, Column, Meaning, Rows, Slot, Source, Table, table_key
from planner.sql.relation import Clause
from planner.sql.terms import Input

__all__ = [
    "Catalog",
    "Clause",
    "Column",
    "Input",
    "Meaning",
    "Rows",
    "Slot",
    "Source",
    "Table",
    "analyze",
    "as_stored",
    "as_view",
    "display",
    "opaque",
    "placeholder",
    "same_type",
    "table_key",
    "template",
    "widens",
]
