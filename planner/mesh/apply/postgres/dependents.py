"""Drops or alters a relation on Postgres without losing the views that read it, or its grants.

Postgres binds a view to what it reads. A plain view is freed by replacing its query with a placeholder that
has the same columns and reads nothing, so the view keeps its grants and all that is built on it. It is made
anew only if the type of one of its columns changes. A materialized view is always made anew, and refreshed.

The caller holds one transaction from the drop to `put_back`, so a failure leaves everything as it was.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Final, NamedTuple

from sqlglot import exp
from sqlmesh.core.engine_adapter import EngineAdapter

from planner.domain.errors import PlannerError
from planner.engines import postgres_catalog as catalog
from planner.mesh.apply.postgres.own_relations import OwnRelations, PostgresRelation

_VIEW, _MATERIALIZED = "v", "m"
_KINDS: Final = {_VIEW: "VIEW", _MATERIALIZED: "MATERIALIZED VIEW"}
_COLUMNS_DIFFER: Final = "42P16"
_HAS_DEPENDENTS: Final = "2BP01"
_ABOUT_ROWS: Final = ("22", "23")
_UNFINISHED: Final = "The planner is replacing this model. If no apply is running, apply again."
_LOCK: Final = 0x706C616E76696577
"""Any number will do that is not the key of the lock on the state."""

Statements = Sequence[tuple[str | None, str]]
"""Each stands beside the name of the column that it is about, if any."""


class LostViewsError(PlannerError):
    def __init__(self, message: str = "", causes: dict[PostgresRelation, str] | None = None) -> None:
        self.causes = causes or {}
        super().__init__(
            message or " ".join(f"{name} cannot be kept: {why}." for name, why in self.causes.items())
        )


class Description(NamedTuple):
    kind: str
    query: str
    options: str
    null_columns: str
    is_populated: bool
    is_owned: bool

    @property
    def is_plain_view(self) -> bool:
        return self.kind == _VIEW


@dataclass(frozen=True)
class _FreedView:
    """A view that has been freed from `source`."""

    name: PostgresRelation
    source: PostgresRelation
    was: Description
    statements: Statements


@dataclass(frozen=True)
class Removed:
    """What a relation is to get back when it is there again."""

    name: PostgresRelation
    null_columns: str
    access: Statements
    readers: Sequence[_FreedView]


@dataclass
class Dependents:
    """The views that depend on our relations. A method raises `LostViewsError` if one cannot be kept.

    One of SQLMesh's own views that no longer fits stays a placeholder until the plan replaces it. So does a
    table that is dropped in one transaction and created in a later one.
    """

    adapter: EngineAdapter
    own: OwnRelations
    placeholders: dict[PostgresRelation, _FreedView | None] = field(default_factory=dict)
    remade: set[PostgresRelation] = field(default_factory=set)
    """The materialized views that had rows, and were created again."""

    def describe(self, name: PostgresRelation) -> Description | None:
        found = self.adapter.fetchall(catalog.DESCRIPTION.format(oid=_oid(name)))
        return Description(*found[0]) if found else None

    def replaces_in_place(self, name: PostgresRelation, create_or_replace: Callable[[], None]) -> bool:
        """False, with nothing done, if the view would lose, move or retype a column."""
        found = self.describe(name)
        # A view reads with its owner's rights, and only this user is sure to have any on the new table.
        if not (found and found.is_plain_view and found.is_owned):
            return False

        def replace() -> None:
            if self.adapter.comments_enabled:
                self._run(name, self._statements(catalog.COMMENTS, name, text="NULL"))
            create_or_replace()

        return self._keeps_columns(replace)

    def drop(self, name: PostgresRelation) -> Removed | None:
        """None if there is no such relation."""
        if (found := self.describe(name)) is None:
            return None
        removed = self._set_aside(name)
        with self.blaming(name):
            self.adapter.execute(f"DROP {_KINDS.get(found.kind, 'TABLE')} {name.sql}")
        return removed

    def alter(self, changes: Sequence[exp.Alter], execute: Callable[[list[exp.Alter]], None]) -> None:
        changes, touched = [change.copy() for change in changes], dict[PostgresRelation, set[str]]()
        for change in changes:
            for action in change.actions:
                if isinstance(action, exp.Drop | exp.AlterColumn):
                    action.set("cascade", None)
                    touched.setdefault(PostgresRelation.of(change.this), set()).add(action.name)
        removed = [self._set_aside(name, columns) for name, columns in touched.items()]
        execute(changes)
        for each in reversed(removed):
            self.put_back(each)

    def put_back(self, removed: Removed) -> None:
        name = removed.name
        is_read = any(reader.name not in self.own for reader in removed.readers)
        is_awaited = is_read or (not self.own.is_version(name) and (removed.readers or removed.access))
        if is_awaited and not self.describe(name):
            self.adapter.execute(_placeholder(name, removed.null_columns))
            self.placeholders[name] = None
        if self.describe(name):
            with self.blaming(name):
                self._run(name, removed.access)
        self._bind(removed.readers)

    def is_placeholder(self, name: PostgresRelation) -> bool:
        return name in self.placeholders_among([name])

    def placeholders_among(self, names: Collection[PostgresRelation]) -> set[PostgresRelation]:
        """The catalog is asked, since an apply that was interrupted can have left some."""
        query = catalog.VIEWS_MENTIONING.format(oids=", ".join(map(_oid, names)), text=_text(_UNFINISHED))
        return {PostgresRelation(*row) for row in self.adapter.fetchall(query)} if names else set()

    def finish(self) -> None:
        """After the plan's last change: settle the placeholders that it left, and refresh what was remade."""
        self._bind([each for name, each in self.placeholders.items() if each and self.is_placeholder(name)])
        for name in filter(self.is_placeholder, self.placeholders):
            # It stays if something reads it.
            with suppress(LostViewsError), self.blaming(name):
                self.adapter.execute(f"DROP VIEW {name.sql}")
        self.placeholders.clear()
        # They were filled when only some of the models had their new versions.
        for name in self.remade:
            self.adapter.execute(f"REFRESH MATERIALIZED VIEW {name.sql} WITH NO DATA")
        self.fill()

    def fill(self) -> None:
        """One materialized view can read another, so this goes on while any of them can be refreshed."""
        lacking = len(self.remade) + 1
        while True:
            empty = [
                name
                for name in sorted(self.remade)
                if (found := self.describe(name)) and not found.is_populated
            ]
            refresh = "REFRESH MATERIALIZED VIEW {}".format
            try:
                return self._each({name: partial(self.adapter.execute, refresh(name.sql)) for name in empty})
            except LostViewsError:
                if len(empty) == lacking:
                    raise
                lacking = len(empty)

    @contextmanager
    def savepoint(self, *, keep: bool = True) -> Iterator[None]:
        undo = "ROLLBACK TO SAVEPOINT planner_views; RELEASE SAVEPOINT planner_views"
        self.adapter.execute("SAVEPOINT planner_views")
        try:
            yield
        except Exception:
            self.adapter.execute(undo)
            raise
        self.adapter.execute("RELEASE SAVEPOINT planner_views" if keep else undo)

    def _set_aside(self, name: PostgresRelation, columns: Collection[str] = ()) -> Removed:
        found, access = self.describe(name), self._statements(catalog.ACCESS, name)
        return Removed(name, found.null_columns if found else "", access, self._free(name, columns))

    def _free(self, source: PostgresRelation, columns: Collection[str] = ()) -> list[_FreedView]:
        """Free the views that read `source`, or these columns of it. `_bind` undoes that, last view first."""
        # SQLMesh promotes in several threads, and one view can read the models of two.
        self.adapter.execute(f"SELECT pg_advisory_xact_lock({_LOCK})")
        only = catalog.READS_COLUMNS.format(names=", ".join(map(_text, columns))) if columns else "TRUE"
        names = self.adapter.fetchall(catalog.READERS.format(oid=_oid(source), columns=only))
        freed: list[_FreedView] = []

        def free(name: PostgresRelation) -> None:
            if (was := self.describe(name)) is None or _UNFINISHED in was.query:
                return
            statements = [
                *self._statements(catalog.VIEW_PROPERTIES, name),
                *self._statements(catalog.COMMENTS, name, text="description"),
                *self._statements(catalog.ACCESS, name),
            ]
            if was.is_plain_view:
                self.adapter.execute(_placeholder(name, was.null_columns))
            else:
                freed.extend(self._free(name))
                self.adapter.execute(f"DROP MATERIALIZED VIEW {name.sql}")
            freed.append(_FreedView(name, source, was, statements))

        self._each({PostgresRelation(*row[2:]): partial(free, PostgresRelation(*row[2:])) for row in names})
        return freed

    def _bind(self, readers: Sequence[_FreedView]) -> None:
        def bind(reader: _FreedView) -> None:
            try:
                with self.blaming(reader.name):
                    self._create(reader, reader.was.query)
            except LostViewsError:
                if reader.name not in self.own or not reader.was.is_plain_view:
                    raise
                self.placeholders[reader.name] = reader
                if self.own.is_virtual(reader.name):
                    with suppress(LostViewsError), self.blaming(reader.name):
                        self._create(reader, f"SELECT * FROM {reader.source.sql}")

        self._each({reader.name: partial(bind, reader) for reader in reversed(readers)})

    def _create(self, reader: _FreedView, query: str) -> None:
        name, was, above = reader.name, reader.was, []
        view = f"{_KINDS[was.kind]} {name.sql} {was.options} AS {query}"
        if not was.is_plain_view:
            self.adapter.execute(f"CREATE {view} WITH NO DATA")
            self.remade |= {name} if was.is_populated else set()
        elif self._keeps_columns(partial(self.adapter.execute, f"CREATE OR REPLACE {view}")):
            return
        else:
            above = self._free(name)
            self.adapter.execute(f"DROP VIEW {name.sql}; CREATE {view}")
        self._run(name, [*self._statements(catalog.REVOCATIONS, name), *reader.statements])
        self._bind(above)

    def _keeps_columns(self, create_or_replace: Callable[[], None]) -> bool:
        try:
            with self.savepoint():
                create_or_replace()
        except Exception as error:
            if _diagnosis(error)[0] != _COLUMNS_DIFFER:
                raise
            return False
        return True

    def _each(self, steps: dict[PostgresRelation, Callable[[], None]]) -> None:
        """All are tried, so that the error names every view that cannot be kept."""
        causes: dict[PostgresRelation, str] = {}
        for name, step in steps.items():
            try:
                with self.blaming(name):
                    step()
            except LostViewsError as error:
                causes |= error.causes
        if causes:
            raise LostViewsError(causes=causes)

    @contextmanager
    def blaming(self, name: PostgresRelation) -> Iterator[None]:
        try:
            with self.savepoint():
                yield
        except Exception as error:
            code, cause = _diagnosis(error)
            if code is None:
                raise
            raise LostViewsError(causes={name: cause}) from error

    def _statements(self, query: str, name: PostgresRelation, **parts: str) -> Statements:
        return [(row[0], row[1]) for row in self.adapter.fetchall(query.format(oid=_oid(name), **parts))]

    def _run(self, name: PostgresRelation, statements: Statements) -> None:
        """Those about a column that is gone are left out."""
        present = self.adapter.columns(name.sql) if any(column for column, _ in statements) else {}
        for column, statement in statements:
            if column is None or column in present:
                self.adapter.execute(statement)


def _diagnosis(error: Exception) -> tuple[str | None, str]:
    """The SQLSTATE and the cause of an error that the server sent, through psycopg2 or pg8000."""
    if found := getattr(error, "diag", None):
        fields = {"C": found.sqlstate, "M": found.message_primary, "D": found.message_detail}
    else:
        fields = error.args[0] if error.args and isinstance(error.args[0], dict) else {}
    code, message = fields.get("C"), fields.get("M") or ""
    if code and code.startswith(_ABOUT_ROWS):
        # The server's message would quote a value.
        return code, f"it fails on the new data, with SQLSTATE {code}"
    detail = (fields.get("D") or "").replace("\n", "; ") if code == _HAS_DEPENDENTS else ""
    return code, detail or message


def _placeholder(name: PostgresRelation, null_columns: str) -> str:
    """Reading it fails, with an error that quotes the reason."""
    fails = f"(SELECT {_text(_UNFINISHED)}::text)::boolean"
    return f"CREATE OR REPLACE VIEW {name.sql} AS SELECT {null_columns} WHERE {fails}"


def _oid(name: PostgresRelation) -> str:
    return f"to_regclass({_text(name.sql)})"


def _text(value: str) -> str:
    return exp.Literal.string(value).sql("postgres")
