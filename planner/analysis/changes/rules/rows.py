"""The rules that explain why an edit can change which rows exist."""

from __future__ import annotations

from collections.abc import Iterator

from planner.analysis.changes.edit import Edit
from planner.analysis.changes.locate import file_of
from planner.analysis.changes.rules.clauses import NOUNS, clause_remarks
from planner.analysis.changes.rules.rule import Example, Remark, rule
from planner.analysis.changes.rules.wording import listed
from planner.analysis.changes.settings import Effect, effect_of, key_columns
from planner.analysis.sql import Clause
from planner.domain.model import Kind
from planner.domain.verdicts import Category, ColumnChange


@rule(
    "source-changed",
    Category.BREAKING,
    Example("SELECT id FROM raw.orders", "SELECT id FROM raw.archived_orders"),
)
def source_changed(edit: Edit) -> list[Remark]:
    """The query reads other tables.

    A renamed model is the same source, and so is a view that holds the same logic.
    """
    return _explain(edit, Clause.SOURCE)


@rule(
    "join-changed",
    Category.BREAKING,
    Example(
        "SELECT o.id, c.name FROM raw.orders AS o\nJOIN raw.customers AS c ON c.id = o.customer_id",
        "SELECT o.id, c.name FROM raw.orders AS o\nLEFT JOIN raw.customers AS c ON c.id = o.customer_id",
    ),
)
def join_changed(edit: Edit) -> list[Remark]:
    """A join was added or removed, or its kind or condition changed.

    Even a LEFT JOIN whose columns nobody reads can multiply rows, since no key is taken to be unique.
    """
    return _explain(edit, Clause.JOIN)


@rule(
    "filter-changed",
    Category.BREAKING,
    Example(
        "SELECT id FROM raw.orders WHERE status = 'paid'",
        "SELECT id FROM raw.orders WHERE status = 'paid' AND qty > 0",
    ),
)
def filter_changed(edit: Edit) -> list[Remark]:
    """A WHERE condition keeps other rows.

    Every descendant is reached, whichever columns it reads. Where the difference is bounded by the time
    column, only those intervals are computed again.
    """
    return _explain(edit, Clause.FILTER)


@rule(
    "grouping-changed",
    Category.BREAKING,
    Example(
        "SELECT customer_id, SUM(qty) AS qty FROM raw.orders GROUP BY customer_id",
        "SELECT customer_id, SUM(qty) AS qty FROM raw.orders GROUP BY customer_id, status",
    ),
)
def grouping_changed(edit: Edit) -> list[Remark]:
    """Rows are grouped by other keys.

    Under GROUP BY ALL every column that is not an aggregate is a key, so adding one changes the grouping.
    """
    return _explain(edit, Clause.GROUPING)


@rule(
    "having-changed",
    Category.BREAKING,
    Example(
        "SELECT customer_id FROM raw.orders GROUP BY customer_id HAVING COUNT(*) > 1",
        "SELECT customer_id FROM raw.orders GROUP BY customer_id HAVING COUNT(*) > 2",
    ),
)
def having_changed(edit: Edit) -> list[Remark]:
    """A HAVING condition keeps other groups.

    The groups that remain keep their values, but every descendant sees other rows.
    """
    return _explain(edit, Clause.HAVING)


@rule(
    "distinct-changed",
    Category.BREAKING,
    Example(
        "SELECT DISTINCT customer_id FROM raw.orders", "SELECT DISTINCT customer_id, status FROM raw.orders"
    ),
)
def distinct_changed(edit: Edit) -> list[Remark]:
    """Duplicates are removed differently.

    DISTINCT compares all the selected columns, so adding, dropping or changing any of them changes the rows.
    """
    return _explain(edit, Clause.DISTINCT)


@rule(
    "qualify-changed",
    Category.BREAKING,
    Example(
        "SELECT id, status FROM raw.orders",
        "SELECT id, status FROM raw.orders\n"
        "QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY updated_at DESC) = 1",
    ),
)
def qualify_changed(edit: Edit) -> list[Remark]:
    """A QUALIFY condition keeps other rows.

    The window's partition and order are part of the condition.
    """
    return _explain(edit, Clause.QUALIFY)


@rule(
    "set-operation-changed",
    Category.BREAKING,
    Example(
        "SELECT id FROM raw.orders UNION ALL SELECT id FROM raw.returns",
        "SELECT id FROM raw.orders UNION SELECT id FROM raw.returns",
    ),
)
def set_operation_changed(edit: Edit) -> list[Remark]:
    """A UNION, INTERSECT or EXCEPT combines other rows.

    All but UNION ALL compare whole rows, so under them a change to any column changes the rows.
    """
    return _explain(edit, Clause.SET_OPERATION)


@rule(
    "limit-changed",
    Category.BREAKING,
    Example(
        "SELECT id FROM raw.orders ORDER BY amount DESC, id LIMIT 10",
        "SELECT id FROM raw.orders ORDER BY amount DESC, id LIMIT 20",
    ),
)
def limit_changed(edit: Edit) -> list[Remark]:
    """A LIMIT or OFFSET keeps other rows.

    The ORDER BY under a limit is part of it, since it chooses the rows.
    """
    return _explain(edit, Clause.LIMIT)


@rule(
    "unnest-changed",
    Category.BREAKING,
    Example("SELECT id FROM raw.orders", "SELECT id, UNNEST(tags) AS tag FROM raw.orders"),
)
def unnest_changed(edit: Edit) -> list[Remark]:
    """Lists are expanded into rows differently.

    UNNEST in a select list looks like one more column, but it repeats each row once for every element, and
    drops the rows whose list is empty.
    """
    return _explain(edit, Clause.UNNEST)


@rule(
    "seed-rows-changed",
    Category.BREAKING,
    Example(
        "code,rate\nde,19",
        "code,rate\nde,19\nfr,20",
        "seeds/rates.csv",
        {"models/rates.sql": "MODEL (name shop.rates, kind SEED (path '../seeds/rates.csv'));"},
    ),
)
def seed_rows_changed(edit: Edit) -> Iterator[Remark]:
    """A seed's file has other rows.

    When the rows cannot be matched with the old ones, every descendant is reached.
    """
    if edit.rows_changed and _is_seed(edit):
        yield Remark("The seed's file has other rows.", file_of(edit.new).setting("path"))


@rule(
    "key-changed",
    Category.BREAKING,
    Example(
        "MODEL (name shop.users, kind INCREMENTAL_BY_UNIQUE_KEY (unique_key email));\n"
        "SELECT email, name FROM raw.users",
        "MODEL (name shop.users, kind INCREMENTAL_BY_UNIQUE_KEY (unique_key email));\n"
        "SELECT LOWER(email) AS email, name FROM raw.users",
    ),
)
def key_changed(edit: Edit) -> Iterator[Remark]:
    """A column by which SQLMesh stores rows is computed differently.

    The unique key decides which rows replace each other, and the time column which rows an interval keeps.
    So the table can have other rows even though the query returns the same ones.
    """
    for name, settings in _changed_keys(edit).items():
        message = f"Column {name} changed, and it decides which rows are stored ({listed(settings)})."
        yield Remark(message, file_of(edit.new).column(name))


@rule(
    "rows-changed",
    Category.BREAKING,
    Example("SELECT id FROM raw.orders", "SELECT id FROM raw.orders USING SAMPLE 10 PERCENT"),
)
def rows_changed(edit: Edit) -> Iterator[Remark]:
    """Which rows exist may change, for a reason that no other rule in this group names.

    The two versions could not be proven to return the same rows. It usually comes with a finding such as
    `not-understood`, `python-changed` or `statement-changed`.
    """
    if not edit.rows_changed or (edit.new and edit.new.kind is Kind.AUDIT):
        return
    if not (_is_seed(edit) or _changed_keys(edit) or _differing(edit)):
        yield Remark("Which rows exist may change.", file_of(edit.new).body())


def _differing(edit: Edit) -> tuple[Clause, ...]:
    before, after = edit.before, edit.after
    if not (edit.rows_changed and edit.old and edit.new and before and after) or edit.new.kind is Kind.AUDIT:
        return ()
    if before.obstacle or after.obstacle:
        return ()
    was, now = before.rows.clauses, after.rows.clauses
    return tuple(clause for clause in NOUNS if (was.get(clause) or None) != (now.get(clause) or None))


def _explain(edit: Edit, clause: Clause) -> list[Remark]:
    differing = _differing(edit)
    return clause_remarks(edit.old, edit.new, differing).get(clause, []) if differing else []


def _is_seed(edit: Edit) -> bool:
    return bool(edit.old and edit.new and edit.old.kind is edit.new.kind is Kind.SEED)


def _changed_keys(edit: Edit) -> dict[str, list[str]]:
    """For each changed column that decides which rows are stored, the settings that say so."""
    if not (edit.rows_changed and edit.new):
        return {}
    changed = {c.name for c in edit.columns if c.change in (ColumnChange.MODIFIED, ColumnChange.RETYPED)}
    changed &= key_columns(edit.new)
    keys: dict[str, list[str]] = {}
    for name, setting in edit.new.settings.items():
        for column in setting.columns if effect_of(name, edit.new) is Effect.DATA else ():
            if column in changed:
                keys.setdefault(column, []).append(name)
    return keys
