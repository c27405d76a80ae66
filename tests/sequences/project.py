"""A generated project as plain values, and the SQL that it stands for.

Each table has at most one row for a key `k`, or for a time `t` and a key. No query depends on how batches fall, so the
right rows of a model can be computed with one query.
"""

from dataclasses import dataclass, replace
from datetime import date
from enum import Enum

from tests.sequences.sources import SOURCES, START, VALUES, Source

UNSORTED = "%d/%m/%Y"
GRAINS = ("hour", "day", "month")
_CRONS = {"hour": "@hourly", "day": "@daily", "month": "@monthly"}


class Kind(Enum):
    TIME_RANGE = "time-range"
    SELF_READING = "self-reading"
    SNAPSHOT = "snapshot"
    FULL = "full"
    VIEW = "view"
    UNIQUE_KEY = "unique-key"
    SCD = "SCD"


@dataclass(frozen=True)
class Column:
    identity: str
    """The column's first name, by which it is known through renames."""
    name: str
    reads: str
    """The identity of a column of the parent, or of the lookup table."""
    formula: str = "{x}"
    """SQL in which `{x}` is the column that is read, and `{t}` the parent's time."""
    from_lookup: bool = False


@dataclass(frozen=True)
class Model:
    name: str
    kind: Kind
    parent: str
    columns: tuple[Column, ...]
    grain: str | None = None
    time_format: str | None = None
    """DATE, TIMESTAMP, or the format of a text column."""
    lookup: str | None = None
    condition: str | None = None
    """A filter, in which `{t}` is the parent's time."""
    spelling: int = 0
    """One of the ways to write the same query."""
    lookback: int = 0
    forward_only: bool = False
    weekly: bool = False
    has_statement: bool = False
    minimum: int | None = None
    """A blocking audit holds the first column to this value or more."""

    @property
    def table(self):
        return f"w.{self.name}"

    @property
    def start(self):
        return date(2025, 1, 1) if self.weekly or self.grain == "month" else START

    @property
    def has_intervals(self):
        return self.kind in (Kind.TIME_RANGE, Kind.SELF_READING, Kind.SNAPSHOT)

    @property
    def inputs(self):
        return [self.parent, self.lookup] if self.lookup else [self.parent]


@dataclass(frozen=True)
class Project:
    models: tuple[Model, ...]
    """Parents before their children."""
    dev_only: bool = False
    """Whether production has no virtual layer."""

    def __getitem__(self, name):
        return SOURCES.get(name) or next(model for model in self.models if model.name == name)

    def with_model(self, model, **changes):
        models = (replace(m, **changes) if m.name == model.name else m for m in self.models)
        return replace(self, models=tuple(models))

    def changes_in_place(self, model):
        """Whether an edit may leave the model's old rows as they are. Without a virtual layer, a unique-key table may."""
        return model.forward_only or (self.dev_only and model.kind is Kind.UNIQUE_KEY)

    def upstream(self, model):
        """The model, and all models that it reads at any distance."""
        return [other for other in self.models if other.name in self.lineage(model.name)]

    def lineage(self, name):
        """The names of this table and of all that it reads, at any distance."""
        inputs = [] if name in SOURCES else self[name].inputs
        return {name}.union(*map(self.lineage, inputs))

    def stored_parent(self, model):
        """The nearest table above the model that is no view."""
        parent = self[model.parent]
        return (
            self.stored_parent(parent) if isinstance(parent, Model) and parent.kind is Kind.VIEW else parent
        )

    def column_names(self, name):
        """Each value column's present name, by its identity."""
        if name in SOURCES:
            return {value: value for value in VALUES}
        return {column.identity: column.name for column in self[name].columns}

    def logic(self, name, identity):
        """All that decides a column's values. Two versions that agree on it compute the same for each row."""
        if name in SOURCES:
            return identity
        model = self[name]
        column = next(column for column in model.columns if column.identity == identity)
        if column.from_lookup:
            filters = [self[above].condition for above in sorted(self.lineage(model.lookup) - set(SOURCES))]
            return column.formula, self.logic(model.lookup, column.reads), filters
        return column.formula, self.logic(model.parent, column.reads)

    def files(self):
        return {f"models/{model.name}.sql": self._file(model) for model in self.models}

    def query(self, model):
        parent = self[model.parent]
        moment = _moment(parent)
        is_grouped = model.kind in (Kind.TIME_RANGE, Kind.FULL) and model.grain != parent.grain
        selected = [f"{time} AS t"] if (time := _time(model, parent)) else []
        selected += ["p.k::INT AS k", *(self._column(model, column, is_grouped) for column in model.columns)]

        conditions = [model.condition.format(t=moment)] if model.condition else []
        if parent.grain and model.kind not in (Kind.FULL, Kind.VIEW):
            conditions.insert(0, _in_batch(parent))
        if model.spelling == 1:
            conditions = [*reversed(conditions), "1 = 1"]

        table = {2: f"(SELECT * FROM {parent.table})", 3: "parent"}.get(model.spelling, parent.table)
        lines = [f"WITH parent AS (SELECT * FROM {parent.table})"] if model.spelling == 3 else []
        lines += [f"SELECT {', '.join(selected)}", f"FROM {table} AS p"]
        if model.lookup:
            lines.append(f"LEFT JOIN {self[model.lookup].table} AS l ON l.k = p.k")
        if model.kind is Kind.SELF_READING:
            lines.append(f"LEFT JOIN {model.table} AS s ON s.k = p.k AND s.t = {moment}::DATE - 1")
        if conditions:
            lines.append(f"WHERE {' AND '.join(conditions)}")
        if is_grouped:
            lines.append("GROUP BY 1, 2" if model.grain else "GROUP BY 1")
        if isinstance(parent, Source) and parent.has_duplicates:
            lines.append("QUALIFY ROW_NUMBER() OVER (PARTITION BY p.t, p.k ORDER BY p.b) = 1")
        if model.kind is Kind.UNIQUE_KEY and parent.grain:
            # With ROW_NUMBER, DuckDB 1.5's optimizer fails on some of these queries. No two rows tie here.
            lines.append(f"QUALIFY RANK() OVER (PARTITION BY p.k ORDER BY {moment} DESC) = 1")
        return "\n".join(lines)

    def _column(self, model, column, is_grouped):
        if column.from_lookup:
            read = f"COALESCE(l.{self.column_names(model.lookup)[column.reads]}, 0)"
        else:
            read = f"p.{self.column_names(model.parent)[column.reads]}"
        value = column.formula.format(x=read, t=_moment(self[model.parent]))
        if model.kind is Kind.SELF_READING and column == model.columns[0]:
            value += f" + COALESCE(s.{column.name}, 0)"
        if is_grouped:
            return f"SUM({value})::INT AS {column.name}"
        # SQLMesh must know the types of a model that reads itself, and of one that it merges into.
        needs_type = model.kind in (Kind.SELF_READING, Kind.SCD, Kind.UNIQUE_KEY)
        return f"({value})::INT AS {column.name}" if needs_type else f"{value} AS {column.name}"

    def _file(self, model):
        properties = [f"name {model.table}", f"kind {_kind(model)}", f"start '{model.start}'"]
        if model.weekly or model.grain:
            properties.append(f"cron '{'@weekly' if model.weekly else _CRONS[model.grain]}'")
        if model.minimum is not None:
            properties.append(f"audits (forall(criteria := ({model.columns[0].name} >= {model.minimum})))")
        statement = ";\nDELETE FROM @this_model WHERE k < 0" if model.has_statement else ""
        return f"MODEL ({', '.join(properties)});\n{self.query(model)}{statement}\n"


def _kind(model):
    options = ["forward_only true"] if model.forward_only and model.kind is not Kind.SCD else []
    if model.kind is Kind.SCD:
        return f"SCD_TYPE_2_BY_COLUMN (unique_key k, columns [{', '.join(c.name for c in model.columns)}])"
    if model.kind is Kind.UNIQUE_KEY:
        return f"INCREMENTAL_BY_UNIQUE_KEY ({', '.join(['unique_key k', *options])})"
    if not model.has_intervals:
        return model.kind.name
    # SQLMesh bounds a batch with BETWEEN, which suits a format that does not sort only if the batch is one interval.
    if model.kind is not Kind.TIME_RANGE or model.time_format == UNSORTED:
        options.append("batch_size 1")
    if model.lookback:
        options.append(f"lookback {model.lookback}")
    column = f"(t, '{model.time_format}')" if "%" in model.time_format else "t"
    return f"INCREMENTAL_BY_TIME_RANGE ({', '.join([f'time_column {column}', *options])})"


def _moment(parent):
    return f"STRPTIME(p.t, '{parent.time_format}')" if "%" in (parent.time_format or "") else "p.t"


def _in_batch(parent):
    if parent.time_format == "%Y-%m-%d":
        return "p.t BETWEEN @start_ds AND @end_ds"
    unit = "date" if parent.time_format == "DATE" else "ts"
    return f"{_moment(parent)} BETWEEN @start_{unit} AND @end_{unit}"


def _time(model, parent):
    if model.grain is None:
        return None
    if (model.grain, model.time_format) == (parent.grain, parent.time_format):
        return f"p.t::{model.time_format}" if model.kind is Kind.SELF_READING else "p.t"
    moment = "@end_date" if model.kind is Kind.SNAPSHOT else _moment(parent)
    if parent.grain and parent.grain != model.grain:
        moment = f"DATE_TRUNC('{model.grain}', {moment})"
    if "%" in model.time_format:
        return f"STRFTIME({moment}, '{model.time_format}')"
    return f"{moment}::{model.time_format}"
