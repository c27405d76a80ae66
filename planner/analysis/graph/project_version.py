"""One version of a project, as the analysis sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Final

from sqlglot import exp

from planner.analysis.changes.statements import has_side_effects
from planner.analysis.graph.keys import Keys
from planner.analysis.sql import (
    Catalog,
    Meaning,
    Slot,
    Source,
    Table,
    analyze,
    as_stored,
    as_view,
    opaque,
    table_key,
)
from planner.analysis.sql.analyzer import also_reading
from planner.analysis.sql.syntax import Obstacle
from planner.domain.model import Kind, Model

Columns = Mapping[str, exp.DataType | None]

ISO_DATE: Final = "%Y-%m-%d"
_WITHOUT_QUERY: Final = (Kind.SEED, Kind.EXTERNAL)


class Listing:
    """The columns that tables really have. These defaults know none; `mesh` asks the warehouse's catalog."""

    def source(self, key: str) -> Table | None:
        """A table that the project reads and does not build, whether or not it is declared."""
        return None

    def stored(self, key: str) -> Columns | None:
        """The table that a model has before the change, by its columns' names in lower case."""
        return None


class ProjectVersion:
    """Gives each model's meaning over the tables that it reads, analysing it when first asked.

    A table's columns appear in a meaning by slot, not by name. `tables` holds the slots of the
    models that changed, so that a reader of a renamed column or model compares equal to its old self.
    """

    def __init__(self, models: Mapping[str, Model], listing: Listing | None = None) -> None:
        self.models, self._listing = models, listing or Listing()
        self.tables: dict[str, Table] = {}
        self._meanings: dict[str, Meaning | None] = {}
        self._direct: dict[str, Meaning | None] = {}
        self._keys = Keys(models, lambda key: None if has_side_effects(models[key]) else self.meaning(key))

    def table(self, key: str) -> Table | None:
        if key not in self.tables and key in self.models:
            model, real = self.models[key], self.stored_types(key)
            columns = (real and _listed_columns(model)) or self.columns(key)
            typed = columns and {name: real.get(name.lower(), type_) for name, type_ in columns.items()}
            self.tables[key] = table_of(model, typed)
        return self.tables.get(key) or self._listing.source(key)

    def stored_types(self, key: str) -> Columns:
        """The catalog's types for a table that SQLMesh does not cast, by lower-case name."""
        model = self.models[key]
        return (model.kind.has_table and _needs_analysis(model) and self._listing.stored(key)) or {}

    def columns(self, key: str) -> Columns | None:
        """A model's columns, with what SQLMesh does not know: a final star's names, and the real types."""
        model = self.models[key]
        meaning, listed = self.meaning(key) if _needs_analysis(model) else None, _listed_columns(model)
        if meaning is None or meaning.columns is None or meaning.obstacle:
            return listed
        types = {column.name: column.type for column in meaning.columns}
        return types if listed is None else {name: types.get(name) for name in listed}

    def source(self, key: str) -> Source | None:
        return self.meaning(key) if self.sees_through(key) else self.table(key)

    def sees_through(self, key: str) -> bool:
        model = self.models.get(key)
        return model is not None and model.kind.is_inlined and not has_side_effects(model)

    def meaning(self, key: str) -> Meaning | None:
        """What the model stores, with views seen through. None for seeds and external models."""
        # Parents first and without recursion: views can be stacked deeper than Python's stack.
        pending = [key]
        while key not in self._meanings:
            model = self.models[pending[-1]]
            if needed := [
                p for p in model.parents if p not in self._meanings and self._is_read_by_meaning(p)
            ]:
                pending += needed
            elif (done := pending.pop()) not in self._meanings:
                self._meanings[done] = self._analyze(model, self.source)
        return self._meanings[key]

    def direct(self, key: str) -> Meaning | None:
        """What the model stores, over its direct parents: a view counts as a table."""
        model = self.models[key]
        if not any(map(self.sees_through, model.parents)):
            return self.meaning(key)
        if key not in self._direct:
            self._direct[key] = self._analyze(model, self.table)
        return self._direct[key]

    def inlined(self, key: str, is_chosen: Callable[[str], bool] = lambda _: False) -> exp.Expr:
        """A copy of a model's query, with the embedded models and the chosen views written out in it."""
        logic = self.models[key].logic
        if logic.query is None or logic.obstacle:
            raise Obstacle(logic.obstacle or "Python code")
        return self.written_out(logic.query, is_chosen)

    def written_out(self, query: exp.Expr, is_chosen: Callable[[str], bool] = lambda _: False) -> exp.Expr:
        """The same for any query over this version's models."""
        query = query.copy()
        for table in list(query.find_all(exp.Table)):
            parent = self.models.get(table_key(table))
            if parent is not None and (is_chosen(parent.key) or parent.kind is Kind.EMBEDDED):
                inner = self.inlined(parent.key, is_chosen)
                # A view's time macros are those of the run that created it.
                if not self.sees_through(parent.key) or (
                    parent.kind is Kind.VIEW and inner.find(exp.Placeholder)
                ):
                    raise Obstacle("a view that is more than its query")
                parts = {
                    key: part for key, part in table.args.items() if key not in ("this", "db", "catalog")
                }
                table.replace(
                    exp.Subquery(
                        **{
                            **parts,
                            "this": inner,
                            "alias": parts.get("alias") or exp.TableAlias(this=table.this),
                        }
                    )
                )
        return query

    def shows_all_of(self, view: str, key: str) -> bool | None:
        """Whether a model is `SELECT *` of another, however it is spelled. None where that is not known."""
        model = self.models[view]
        if not self.sees_through(view) or model.parents != {key}:
            return False
        meaning = self.direct(view)
        whole = analyze(exp.select("*").from_(exp.to_table(key)), self.table, model.engine)
        if meaning is None or meaning.obstacle or meaning.columns is None or whole.columns is None:
            return None
        own, wanted = ([(c.name, c.fingerprint) for c in each] for each in (meaning.columns, whole.columns))
        return meaning.rows.fingerprint == whole.rows.fingerprint and own == wanted

    def adopt(self, key: str, other: ProjectVersion) -> None:
        """Take the other side's meanings for a model that is known to be the same there."""
        self._meanings[key], self._direct[key] = other.meaning(key), other.direct(key)

    def _is_read_by_meaning(self, key: str) -> bool:
        model = self.models.get(key)
        if model is None or self.sees_through(key):
            return model is not None
        return _needs_analysis(model) and not (_listed_columns(model) and self.stored_types(key))

    def _read(self, query: exp.Expr, model: Model, catalog: Catalog) -> Meaning:
        """A query that runs can name more columns of a source than were listed for it."""
        meaning = analyze(query, catalog, model.engine, self._keys)
        if not (meaning.obstacle or meaning.unresolved):
            return meaning
        wider = {key: table for key in model.parents if (table := self._widened(key))}
        if not wider:
            return meaning
        again = analyze(query, lambda key: wider.get(key) or catalog(key), model.engine, self._keys)
        return meaning if again.unresolved or (again.obstacle and not meaning.unresolved) else again

    def _widened(self, key: str) -> Table | None:
        real, table = self._listing.source(key), self.table(key)
        if real is None or table is None or table.columns is None:
            return None
        if key not in self.models:
            # No catalog lists such columns as `rowid` and `_PARTITIONTIME`.
            return Table(key)
        declared = {slot.key for slot in table.columns.values()}
        others = {name: slot for name, slot in (real.columns or {}).items() if slot.key not in declared}
        return Table(key, {**table.columns, **others})

    def _unnamed_parents(self, model: Model) -> list[str]:
        """Models in `depends_on` alone, if they can reach the query by a source, a file or a function."""
        own = {
            key for key in model.parents if key in self.models and self.models[key].kind is not Kind.EXTERNAL
        }
        queries = [query for query in (model.logic.written, model.logic.query) if query]
        tables, named = [], set()
        for table in (table for query in queries for table in query.find_all(exp.Table)):
            tables.append(table)
            named.add(table_key(table))
            if own <= named:
                break
        if own <= named:
            return []
        has_call = any(not isinstance(t.this, exp.Identifier) for t in tables) or any(
            q.find(exp.Anonymous) for q in queries
        )
        return sorted(own - named) if has_call or (model.parents - own) & named else []

    def _analyze(self, model: Model, catalog: Catalog) -> Meaning | None:
        if model.kind in _WITHOUT_QUERY:
            return None
        logic, listed = model.logic, _listed_columns(model)
        if logic.query is None or logic.obstacle:
            sources = {key: catalog(key) or Table(key) for key in sorted(model.parents)}
            names = None if listed is None else list(listed)
            meaning = opaque(model.code, logic.obstacle or "Python code", sources, names)
        else:
            # Its own table is the same on both sides, whatever became of its columns.
            itself = table_of(model, listed) if model.reads_itself else None
            meaning = self._read(logic.query, model, lambda k: itself if k == model.key else catalog(k))
            if hidden := self._unnamed_parents(model):
                meaning = also_reading(meaning, (catalog(key) or Table(key) for key in hidden))
        if listed is None or meaning.columns is None or model.kind is Kind.EMBEDDED:
            return meaning
        if model.kind in (Kind.VIEW, Kind.MATERIALIZED_VIEW):
            fits = len(listed) == len(meaning.columns)
            return as_view(meaning, list(listed), model.engine) if fits else meaning
        return as_stored(meaning, listed, model.engine)


def _needs_analysis(model: Model) -> bool:
    """Whether only its query can tell which columns it has, or of what types."""
    if model.kind in (Kind.SCD, Kind.OTHER):
        return False
    listed = _listed_columns(model)
    return listed is None or (model.kind.has_table and not any(listed.values()))


def _listed_columns(model: Model) -> Columns | None:
    """SQLMesh's list of the model's columns, unless the table or view can have more.

    For a UNION BY NAME it lists those of the first branch. If it casts to that list, it drops the rest.
    It lists `COLUMNS(...)` as one column.
    """
    if model.columns is None or model.kind in _WITHOUT_QUERY or any(model.columns.values()):
        return model.columns
    # For a dbt model with two queries, `written` is the one that creates the table.
    query = model.logic.written
    while isinstance(query, exp.Subquery | exp.SetOperation):
        if query.args.get("by_name"):
            return None
        query = query.this
    return (
        None
        if isinstance(query, exp.Select) and any(item.find(exp.Columns) for item in query.expressions)
        else model.columns
    )


def table_of(model: Model, columns: Columns | None) -> Table:
    if columns is None:
        return Table(model.key)
    return Table(model.key, {name: slot_of(model, name, type_, name) for name, type_ in columns.items()})


def slot_of(model: Model, name: str, type_: exp.DataType | None, key: str) -> Slot:
    is_time = model.kind is Kind.TIME_RANGE and name == model.time_column
    is_text = is_time and type_ is not None and type_.is_type(*exp.DataType.TEXT_TYPES)
    return Slot(key, type_, not_null=is_time, iso_date=is_text and model.time_format == ISO_DATE)
