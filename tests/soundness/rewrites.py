"""Edits inside one query.

Most take no notice of whether they keep its meaning. Moving a filter into a subquery is a refactoring in
one place and a bug under a LIMIT, and the planner has to tell which. Each returns None where it does not fit.
"""

from dataclasses import replace

from tests.soundness import expressions as e
from tests.soundness.expressions import B, N
from tests.soundness.graphs import JOINS, SET_OPERATIONS
from tests.soundness.tree import (
    GONE,
    Call,
    Combined,
    Item,
    Ref,
    Select,
    Source,
    Star,
    find,
    outputs,
    refs,
    rewrite,
    swap,
    walk,
)

# A form, and others over the same arguments: first those that mean the same, then those that nearly do.
_RESPELLINGS = {
    "{} + {}": ("{1} + {0}", "{0} - -({1})", "{0} + {1} + 0", "{0} + {1} + 0.0"),
    "{} * {}": ("{1} * {0}", "{0} * {1} * 1", "{0} * {1} * 1.0"),
    "{} - {}": ("{0} + -({1})", "{1} - {0}"),
    "{} = {}": ("{1} = {0}", "NOT {0} <> {1}", "{0} IN ({1})", "{0} IS NOT DISTINCT FROM {1}"),
    "{} <> {}": ("{1} <> {0}", "NOT {0} = {1}", "{0} IS DISTINCT FROM {1}"),
    "{} < {}": ("{1} > {0}", "NOT {0} >= {1}", "{1} < {0}", "{0} <= {1}"),
    "{} <= {}": ("{1} >= {0}", "NOT {0} > {1}", "{0} < {1}"),
    "{} > {}": ("{1} < {0}", "NOT {0} <= {1}", "{0} >= {1}"),
    "{} >= {}": ("{1} <= {0}", "NOT {0} < {1}", "{0} > {1}", "{1} >= {0}"),
    "{} AND {}": ("{1} AND {0}", "NOT (NOT {0} OR NOT {1})", "{0} OR {1}"),
    "{} OR {}": ("{1} OR {0}", "NOT (NOT {0} AND NOT {1})", "{0} OR (NOT {0} AND {1})"),
    "NOT {}": ("{0} = FALSE", "{0} IS NOT TRUE", "{0} IS FALSE"),
    "{} IS NOT NULL": ("NOT {0} IS NULL", "{0} = {0}"),
    "{} IN (1, 2)": ("{0} IN (2, 1)", "{0} = 1 OR {0} = 2", "{0} BETWEEN 1 AND 2", "{0} IN (1, 2, NULL)"),
    "{} NOT IN (0, 3)": ("{0} <> 0 AND {0} <> 3", "{0} NOT IN (0, 3, NULL)"),
    "{} BETWEEN 0 AND 2": ("{0} >= 0 AND {0} <= 2", "{0} >= 0 AND {0} < 2", "{0} BETWEEN 2 AND 0"),
    "{} BETWEEN {} AND {}": ("{0} >= {1} AND {0} <= {2}",),
    "{} BETWEEN '2023-07-30 10:00:00' AND {}": ("{0} >= '2023-07-30 10:00:00' AND {0} <= {1}",),
    "CASE {} WHEN {} THEN 1 ELSE 0 END": ("CASE WHEN {0} = {1} THEN 1 ELSE 0 END",),
    "{} BETWEEN @start_date AND @end_date": (
        "{0} >= @start_date AND {0} <= @end_date",
        "{0} BETWEEN @start_ds AND @end_ds",
        "{0} >= @start_date AND {0} < @end_date",
        "{0} = @end_date",
    ),
    "{} BETWEEN @start_ts AND @end_ts": (
        "{0} BETWEEN @start_dt AND @end_dt",
        "{0} BETWEEN @start_ds AND @end_ds",
    ),
    "{} || {}": ("CONCAT({0}, {1})", "{1} || {0}"),
    "{} / 2": ("{0} / 2.0", "{0} * 0.5", "{0} // 2"),
    "COALESCE({}, {})": (
        "IFNULL({0}, {1})",
        "CASE WHEN {0} IS NULL THEN {1} ELSE {0} END",
        "COALESCE({0}, NULL, {1})",
        "COALESCE({1}, {0})",
    ),
    "NULLIF({}, {})": ("CASE WHEN {0} = {1} THEN NULL ELSE {0} END", "CASE WHEN {0} <> {1} THEN {0} END"),
    "GREATEST({}, {})": ("GREATEST({1}, {0})", "CASE WHEN {0} > {1} THEN {0} ELSE {1} END"),
    "CASE WHEN {} THEN {} ELSE {} END": ("IF({0}, {1}, {2})", "CASE WHEN NOT {0} THEN {2} ELSE {1} END"),
    "CASE WHEN {} THEN {} END": ("CASE WHEN {0} THEN {1} ELSE NULL END",),
    "COUNT(*)": ("COUNT(1)", "SUM(1)"),
    "COUNT({})": ("COUNT(*)", "COUNT(DISTINCT {0})"),
    "SUM({})": ("SUM(DISTINCT {0})", "SUM(COALESCE({0}, 0))"),
    "EXISTS ({1})": ("{0} IN ({1})", "NOT EXISTS ({1})"),
    "{0} IN ({1})": ("{0} = ANY ({1})", "EXISTS ({1})"),
    "{0} NOT IN ({1})": ("NOT {0} IN ({1})", "({0} IN ({1})) IS NOT TRUE"),
}
_MIRRORED = {"LEFT": "RIGHT", "RIGHT": "LEFT"}


def pick(writer, options):
    options = list(options)
    return writer.random.choice(options) if options else None


def _without(parts, part):
    return tuple(other for other in parts if other is not part)


def _own(node, kind):
    """The nodes of a select's own clauses, or of an expression, that are not in a nested query."""
    parts = tuple(vars(node).values()) if isinstance(node, Select) else node
    return [found for found in walk(parts, into_queries=False) if isinstance(found, kind)]


def _subquery(select, writer):
    return pick(writer, (source for source in select.sources if isinstance(source.of, Select)))


def _reads_only(value, source):
    return all(ref.source == source.alias for ref in find(value, Ref))


def _inward(value, source, writer):
    """An expression over a subquery's columns, in the subquery's own terms."""
    inner = {item.name: item.value for item in outputs(source.of, writer.catalog)}
    return rewrite(
        value, lambda n: inner.get(n.name) if isinstance(n, Ref) and n.source == source.alias else None
    )


def _outward(value, source, writer):
    """The reverse. The subquery gains the columns that this takes, and is returned too."""
    inner, own = source.of, {"", *(s.alias for s in source.of.sources)}

    def expose(node):
        nonlocal inner
        is_whole = isinstance(node, Call) and (node.is_aggregate or node.is_window)
        if not (is_whole or node in inner.group or (isinstance(node, Ref) and node.source in own)):
            return None
        if node not in [item.value for item in outputs(inner, writer.catalog)]:
            inner = writer.with_column(inner, node)
        name = next(item.name for item in outputs(inner, writer.catalog) if item.value == node)
        return Ref(source.alias, name, node.type)

    return rewrite(value, expose), inner


def respell(select, writer):
    call = pick(writer, (call for call in _own(select, Call) if call.form in _RESPELLINGS))
    return call and swap(select, call, replace(call, form=pick(writer, _RESPELLINGS[call.form])))


def reassociate(select, writer):
    nested = (c for c in _own(select, Call) if c.form.count("{}") == 2 and isinstance(c.args[0], Call))
    outer = pick(writer, (c for c in nested if c.args[0].form.count("{}") == 2 and c.args[0].type is c.type))
    if outer is None:
        return None
    (first, second), third = outer.args[0].args, outer.args[1]
    return swap(select, outer, replace(outer.args[0], args=(first, replace(outer, args=(second, third)))))


def restyle(select, writer):
    source, alias = pick(writer, select.sources), writer.alias()
    select = swap(select, source, replace(source, alias=alias, is_cte=writer.chance(0.5)))
    select = rewrite(
        select,
        lambda n: (
            replace(n, source=alias) if isinstance(n, Ref | Star) and n.source == source.alias else None
        ),
    )
    return replace(select, where=select.where[::-1], group=select.group[::-1], is_bare=writer.chance(0.5))


def expand_star(select, writer):
    return replace(select, items=tuple(outputs(select, writer.catalog)))


def swap_join(select, writer):
    if len(select.sources) < 2:
        return None
    first, second, *rest = select.sources
    if rest and writer.chance(0.6):
        return replace(select, sources=(first, *rest, second))
    join = _MIRRORED.get(second.join, second.join) if writer.chance(0.7) else second.join
    moved = replace(first, join=join, on=second.on, using=second.using)
    return replace(select, sources=(replace(second, on=(), using=None), moved, *rest))


def change_join(select, writer):
    source = pick(writer, select.sources[1:])
    return source and swap(select, source, replace(source, join=pick(writer, (*JOINS, "SEMI", "ANTI"))))


def spell_out_using(select, writer):
    source = pick(writer, (source for source in select.sources[1:] if source.using))
    if source is None:
        return None
    shared, left, right = (ref for ref in writer.scope(select.sources[:2]) if ref.name == source.using)
    select = swap(select, source, replace(source, using=None, on=(Call("{} = {}", (left, right), B),)))
    value = pick(writer, (left, right, Call("COALESCE({}, {})", (left, right), left.type)))
    return rewrite(select, lambda node: value if node == shared else None)


def move_between_on_and_where(select, writer):
    source = pick(writer, (source for source in select.sources[1:] if not source.using))
    test = source and pick(writer, select.where + source.on)
    if test is None:
        return None
    if test in source.on:
        on, where = _without(source.on, test), (*select.where, test)
    else:
        on, where = (*source.on, test), _without(select.where, test)
    return replace(swap(select, source, replace(source, on=on)), where=where)


def move_between_clauses(select, writer):
    test = pick(writer, select.where + select.having)
    if test in select.having:
        return replace(select, having=_without(select.having, test), where=(*select.where, test))
    later = "having" if select.group else "qualify"
    if test is None or not (select.group or any(call.is_window for call in _own(select, Call))):
        return None
    return replace(select, where=_without(select.where, test), **{later: (*getattr(select, later), test)})


def push_filter(select, writer):
    source = pick(writer, select.sources)
    test = pick(writer, (test for test in select.where + source.on if _reads_only(test, source)))
    if test is None or isinstance(source.of, Combined):
        return None
    inner = replace(source, of=_selecting(source.of, writer)) if isinstance(source.of, str) else source
    pushed = _inward(test, inner, writer)
    calls = _own(pushed, Call)
    clause = (
        "qualify"
        if any(c.is_window for c in calls)
        else "having"
        if any(c.is_aggregate for c in calls)
        else "where"
    )
    query = replace(inner.of, **{clause: (*getattr(inner.of, clause), pushed)})
    moved = replace(source, of=query, on=_without(source.on, test))
    return replace(swap(select, source, moved), where=_without(select.where, test))


def pull_filter(select, writer):
    source = _subquery(select, writer)
    test = source and pick(writer, source.of.where + source.of.having + source.of.qualify)
    if test is None:
        return None
    pulled, inner = _outward(test, source, writer)
    inner = replace(inner, **{c: _without(getattr(inner, c), test) for c in ("where", "having", "qualify")})
    if source.on and writer.chance(0.5):
        return swap(select, source, replace(source, of=inner, on=(*source.on, pulled)))
    return replace(swap(select, source, replace(source, of=inner)), where=(*select.where, pulled))


def pull_formula(select, writer):
    """A subquery's constant or formula is computed by its reader instead."""
    source = _subquery(select, writer)
    item = source and pick(writer, (i for i in _own(source.of, Item) if isinstance(i.value, Call)))
    if item is None:
        return None
    value, inner = _outward(item.value, source, writer)
    read = Ref(source.alias, item.name, value.type)
    select = swap(expand_star(select, writer), source, replace(source, of=inner))
    return rewrite(select, lambda node: value if node == read else None)


def push_formula(select, writer):
    source = pick(writer, select.sources)
    calls = (c for c in _own(select.items, Call) if _reads_only(c, source) and not c.is_aggregate)
    call = pick(writer, calls)
    if call is None or isinstance(source.of, Combined):
        return None
    inner = replace(source, of=_selecting(source.of, writer)) if isinstance(source.of, str) else source
    query = writer.with_column(inner.of, _inward(call, inner, writer))
    select = swap(expand_star(select, writer), source, replace(source, of=query))
    read = Ref(source.alias, query.items[-1].name, call.type)
    return replace(select, items=swap(select.items, call, read), group=swap(select.group, call, read))


def merge_subquery(select, writer):
    source = _subquery(select, writer)
    if (
        source is None
        or source.of.is_grouped
        or (len(source.of.sources) > 1 and source is not select.sources[0])
    ):
        return None
    inner, place = source.of, select.sources.index(source)
    first = replace(inner.sources[0], join=source.join, on=source.on, using=source.using)
    sources = (*select.sources[:place], first, *inner.sources[1:], *select.sources[place + 1 :])
    merged = replace(expand_star(select, writer), sources=sources, where=select.where + inner.where)
    if writer.chance(0.7):
        merged = replace(
            merged, distinct=select.distinct or inner.distinct, limit=select.limit or inner.limit
        )
    return _inward(merged, source, writer)


def _selecting(of, writer):
    source = Source(writer.alias(), of, is_cte=writer.chance(0.5))
    items = tuple(Item(ref.name, ref) for ref in refs(source, writer.catalog))
    return Select((Star(source.alias),) if writer.chance(0.4) else items, (source,))


def wrap_source(select, writer):
    source = pick(writer, select.sources)
    inner = replace(_selecting(source.of, writer), distinct=writer.chance(0.2))
    return swap(select, source, replace(source, of=inner, is_cte=writer.chance(0.5)))


def wrap(select, writer):
    """DISTINCT and LIMIT can each stay inside or move out."""
    outside = {name: getattr(select, name) for name in ("distinct", "limit") if writer.chance(0.5)}
    inner = replace(select, **{name: Select.__dataclass_fields__[name].default for name in outside})
    return replace(_selecting(inner, writer), descending=select.descending, **outside)


def prune_subquery(select, writer):
    source = pick(writer, (source for source in select.sources if not isinstance(source.of, str)))
    if source is None:
        return None
    read = {ref.name for ref in find(select, Ref) if ref.source == source.alias}
    unread = [place for place, ref in enumerate(refs(source, writer.catalog)) if ref.name not in read]
    if not unread:
        return None
    place = pick(writer, unread)
    inner = each_branch(source.of, lambda items: items[:place] + items[place + 1 :], writer)
    return swap(select, source, replace(source, of=inner))


def each_branch(query, change, writer):
    """Apply `change` to the select list of the query, or to that of each branch of a set operation."""
    if isinstance(query, Combined):
        return Combined(query.operator, *(each_branch(q, change, writer) for q in (query.left, query.right)))
    return replace(query, items=tuple(change(outputs(query, writer.catalog))))


def group_for_distinct(select, writer):
    if not select.distinct or select.is_grouped:
        return None
    select = expand_star(select, writer)
    keys = [item.value for item in select.items if find(item.value, Ref)]
    keys += [pick(writer, writer.scope(select.sources))] if writer.chance(0.3) else []
    return replace(select, distinct=False, group=tuple(keys))


def toggle_distinct(select, writer):
    return replace(select, distinct=not select.distinct)


def change_limit(select, writer):
    if select.limit and writer.chance(0.5):
        return replace(select, descending=not select.descending)
    return replace(select, limit=pick(writer, (None, 3, 5)))


def change_grouping(select, writer):
    if not select.is_grouped:
        return None
    if select.group and writer.chance(0.2):
        return replace(select, has_subtotals=not select.has_subtotals)
    if select.group and writer.chance(0.3):
        return replace(select, group=select.group[:-1])
    return replace(select, group=(*select.group, pick(writer, writer.scope(select.sources))))


def recombined(combined, writer):
    if writer.chance(0.5):
        return replace(combined, left=combined.right, right=combined.left)
    return replace(combined, operator=pick(writer, SET_OPERATIONS))


def add_join(select, writer):
    source = writer.joined(select.sources)
    source = replace(source, join=pick(writer, ("SEMI", "ANTI"))) if writer.chance(0.2) else source
    return replace(select, sources=(*select.sources, source))


def add_filter(select, writer):
    return replace(select, where=(*select.where, writer.condition(writer.scope(select.sources))))


def drop_part(select, writer):
    conditions = (test for source in select.sources for test in source.on)
    part = pick(writer, (*select.where, *select.having, *select.qualify, *select.sources[1:], *conditions))
    return part and swap(select, part, GONE)


def mutate(select, writer):
    value = pick(writer, _own(select, Ref | Call))
    if value is None:
        return None
    scope = writer.scope(select.sources)
    if isinstance(value, Ref):
        other = e.leaf(writer.random, scope, value.type)
    elif value.is_window:
        other = e.window(writer.random, writer.shown(select))
    elif value.is_aggregate:
        other = e.aggregate(writer.random, scope, value.type)
    else:
        other = (
            e.formula(writer.random, scope, value.type)
            if value.args
            else e.constant(writer.random, value.type)
        )
    return swap(select, value, other)


def bound_a_value(select, writer):
    item, scope = pick(writer, _own(select, Item)), writer.shown(select)
    bound = item and e.date_bound(writer.random, scope)
    if not bound:
        return None
    old = item.value
    new = e.around(writer.random, old, scope) if writer.chance(0.6) else e.constant(writer.random, old.type)
    if old.type is N and writer.chance(0.1):
        new = Call("{} / 2", (old,), N)
    branches = (new, old) if writer.chance(0.7) else (old, new)
    value = Call("CASE WHEN {} THEN {} ELSE {} END", (bound, *branches), old.type)
    return swap(select, item, replace(item, value=value))


def bound_the_rows(select, writer):
    scope = writer.scope(select.sources)
    bound = e.date_bound(writer.random, scope)
    if bound is None:
        return None
    if writer.chance(0.25):
        bound = Call("NOT {}", (bound,), B)
    elif writer.chance(0.7):
        form = pick(
            writer, ("{} OR {}", "NOT ({} AND {})", "NOT {} OR {}", "CASE WHEN {} THEN {} ELSE TRUE END")
        )
        bound = Call(form, (bound, e.formula(writer.random, scope, B)), B)
    source = pick(writer, (source for source in select.sources[1:] if source.on))
    if source and writer.chance(0.3):
        return swap(select, source, replace(source, on=(*source.on, bound)))
    if select.where and writer.chance(0.15):
        return replace(select, where=(*select.where[:-1], Call("{} OR {}", (select.where[-1], bound), B)))
    return replace(select, where=(*select.where, bound))


def move_a_date(select, writer):
    date = pick(writer, (call for call in _own(select, Call) if call.type in e.TIMES and not call.args))
    return date and swap(select, date, e.constant(writer.random, date.type))
