"""One query's meaning: what each column and the row set depend on, and their fingerprints."""

from planner.sql.clock import display, placeholder, template
from planner.sql.meaning import Catalog, Clause, Column, Input, Meaning, Rows, Slot, Source, Table, table_key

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
    "display",
    "placeholder",
    "table_key",
    "template",
]
