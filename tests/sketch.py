"""Two versions of a small project, judged with no warehouse.

A model is `kind QUERY`, where the kind may have properties in braces. `[[old|new]]` marks an edit.
"""

import re
from datetime import datetime

from sqlglot.schema import MappingSchema

from planner.analysis.backfill import Backfill, Options
from planner.analysis.graph import assess
from planner.domain.times import Times, to_moment
from planner.mesh.convert.models import convert

# isort: split
# After `planner.mesh`, which turns SQLMesh's telemetry off.
from sqlmesh.core import dialect
from sqlmesh.core.model import create_external_model, load_sql_based_model

HISTORY = Times.between(to_moment(datetime(2025, 3, 1)), to_moment(datetime(2025, 3, 10)))
SALES = {"id": "INT", "day": "DATE", "units": "INT", "price": "DECIMAL(9, 2)", "memo": "TEXT"}
KINDS = {
    "full": "FULL",
    "view": "VIEW",
    "embedded": "EMBEDDED",
    "daily": "INCREMENTAL_BY_TIME_RANGE (time_column day)",
    "stepwise": "INCREMENTAL_BY_TIME_RANGE (time_column day, batch_size 1)",
    "keyed": "INCREMENTAL_BY_UNIQUE_KEY (unique_key id)",
}


def judged(models, **options):
    """`models` are by name in the schema `w`, parents first. `src.sales` is declared, and no other source."""
    old, new = (_load(models, side) for side in (1, 2))
    changed = []
    for key, model in new.items():
        if key not in old or old[key].revision != model.revision or model.parents.intersection(changed):
            changed.append(key)
    return Backfill(assess(old, new, changed, old.keys() - new.keys()), Options(**options))


def _load(models, side):
    nodes = [create_external_model("src.sales", columns=SALES, dialect="duckdb")]
    for name, marked in models.items():
        text = re.sub(r"\[\[(.*?)\|(.*?)\]\]", rf"\{side}", marked, flags=re.DOTALL)
        if text:
            nodes.append(_node(name, text, nodes))
    return {node.fqn: convert(node, "duckdb", stored=HISTORY if side == 1 else None) for node in nodes}


def _node(name, text, above):
    kind, properties, query = re.fullmatch(r"(\w+)(?:\{(.*?)\})? (.*)", text, flags=re.DOTALL).groups("")
    query = query.replace("$BATCH", "day BETWEEN @start_date AND @end_date")
    header = f"MODEL (name w.{name}, kind {KINDS[kind]}, {properties});"
    node = load_sql_based_model(dialect.parse(f"{header}\n{query}", "duckdb"), dialect="duckdb")
    schema = MappingSchema(normalize=False)
    for parent in above:
        if parent.columns_to_types:
            schema.add_table(parent.fqn, parent.columns_to_types, dialect="duckdb")
    node.update_schema(schema)
    return node
