"""One query's meaning: what each column and the row set depend on, and their fingerprints."""

from planner.sql.analysis import analyze, as_stored, as_view, opaque
from planner.sql.batches import batch_dependence
from planner.sql.clock import display, placeholder, template
from planner.sql.datatypes import same_type, widens
from planner.sql.difference import Difference, difference
from planner.sql.formula import formula
from planner.sql.keys import repeats_keys
from planner.sql.meaning import Catalog, Column, Meaning, Rows, Slot, Source, Table, table_key
from planner.sql.parsing import parse_as_written
from planner.sql.reach import Reach, reaches
from planner.sql.relation import Clause
from planner.sql.syntax import TOO_DEEP
from planner.sql.terms import Input

__all__ = [
    "TOO_DEEP",
    "Catalog",
    "Clause",
    "Column",
    "Difference",
    "Input",
    "Meaning",
    "Reach",
    "Rows",
    "Slot",
    "Source",
    "Table",
    "analyze",
    "as_stored",
    "as_view",
    "batch_dependence",
    "difference",
    "display",
    "formula",
    "opaque",
    "parse_as_written",
    "placeholder",
    "reaches",
    "repeats_keys",
    "same_type",
    "table_key",
    "template",
    "widens",
]
