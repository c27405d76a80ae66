"""Random expressions of a given type, over the values in scope."""

from tests.soundness.sources import DAYS
from tests.soundness.tree import TIES, TIMES, Call, Type

N, F, T, B = Type.NUMBER, Type.FLOAT, Type.TEXT, Type.BOOLEAN
D, S, Y = TIMES

CONSTANTS = {
    N: ("0", "1", "1", "2", "3", "-1", "0.5", "1.0", "1.25", "CAST(NULL AS INT)"),
    F: ("CAST(1 AS DOUBLE)",),
    T: ("''", "'a'", "'b'", "'1'"),
    B: ("TRUE", "FALSE"),
    D: tuple(f"DATE '{day}'" for day in DAYS),
    S: tuple(f"TIMESTAMP '{day} {time}'" for day in DAYS for time in ("00:00:00", "12:00:00")),
    Y: tuple(f"'{day}'" for day in DAYS),
}
COMPARISONS = ("{} = {}", "{} <> {}", "{} < {}", "{} <= {}", "{} > {}", "{} >= {}")
NUMBER_CASTS = tuple(
    f"CAST({{}} AS {name})" for name in ("INT", "BIGINT", "DECIMAL(9, 1)", "DECIMAL(12, 2)", "DECIMAL(18, 4)")
)


def _either(type_):
    return [
        ("COALESCE({}, {})", type_, type_),
        ("CASE WHEN {} THEN {} ELSE {} END", B, type_, type_),
        ("CASE WHEN {} THEN {} END", B, type_),
    ]


# Each is a form and the types of its arguments.
FORMS = {
    N: [
        *((f"{{}} {sign} {{}}", N, N) for sign in "++-**"),
        *((form, N) for form in (*NUMBER_CASTS, "-({})", "ABS({})", "ROUND({}, 1)", "{} % 2")),
        *((f"{name}({{}}, {{}})", N, N) for name in ("COALESCE", "NULLIF", "GREATEST")),
        *_either(N),
        ("LENGTH({})", T),
        ("CASE {} WHEN {} THEN 1 ELSE 0 END", N, N),
        ("TRY_CAST({} AS INT)", T),
        ("CAST({} AS INT)", F),
        ("EXTRACT(DAY FROM {})", D),
    ],
    F: [("{} / 2", N), ("CAST({} AS DOUBLE)", N)],
    T: [("{} || {}", T, T), ("CONCAT({}, {})", T, T), ("UPPER({})", T), ("CAST({} AS TEXT)", N), *_either(T)],
    B: [
        *((form, N, N) for form in (*COMPARISONS, "{} <> {}", "{} >= {}", "{} IS DISTINCT FROM {}")),
        *((form, T, T) for form in COMPARISONS[:2]),
        *((form, type_) for form in ("{} IS NULL", "{} IS NOT NULL") for type_ in (N, T)),
        *((form, B, B) for form in ("{} AND {}", "{} OR {}", "{} OR {}")),
        *((form, B) for form in ("NOT {}", "NOT {}", "COALESCE({}, TRUE)", "{} IS NOT TRUE")),
        *((form, N) for form in ("{} IN (1, 2)", "{} NOT IN (0, 3)", "{} BETWEEN 0 AND 2")),
        ("{} <= {}", D, D),
        ("{} BETWEEN {} AND {}", N, N, F),
        ("{} BETWEEN '2023-07-30 10:00:00' AND {}", D, S),
        ("{} = ANY([{}, 1])", N, N),
    ],
    D: [
        *((form, D) for form in ("{} + 1", "{} - 1", "CAST({} - INTERVAL 1 DAY AS DATE)")),
        *((f"CAST(DATE_TRUNC('{unit}', {{}}) AS DATE)", D) for unit in ("week", "month")),
        *((f"{name}({{}}, {{}})", D, D) for name in ("COALESCE", "GREATEST")),
        *(("CAST({} AS DATE)", type_) for type_ in (S, S, Y, D)),
        _either(D)[1],
        ("CAST({} + INTERVAL 1 MONTH - INTERVAL 31 DAY AS DATE)", D),
        ("CAST({} + INTERVAL 12 HOUR AS DATE)", S),
        ("LEAST({}, {})", D, D),
    ],
    S: [
        ("CAST({} AS TIMESTAMP)", D),
        ("{} + INTERVAL 12 HOUR", S),
        ("DATE_TRUNC('day', {})", S),
        ("MAKE_TIMESTAMP(2023, 7, 30, 1, LENGTH({}), 2)", T),
    ],
    Y: [("CAST({} AS TEXT)", D), ("STRFTIME({}, '%Y-%m-%d')", D), ("STRFTIME({}, '%Y-%m-%d')", S)],
}

_BATCH_FILTERS = {
    D: (
        *["{} BETWEEN @start_date AND @end_date", "{} BETWEEN @start_ds AND @end_ds"] * 3,
        "{} BETWEEN @start_date - INTERVAL 1 DAY AND @end_date",
        "{} BETWEEN @start_date - 2 AND @end_date",
        "{} BETWEEN @start_date AND @end_date + 1",
        "{} BETWEEN DATE_TRUNC('week', @start_date) AND @end_date",
        "{} <= @end_date",
        "{} >= @start_date",
        "{} < @end_date + 1",
        "{} > @start_date - 1",
        "{} < @end_date",
        "{} = @start_date",
    ),
    S: (
        *["{} BETWEEN @start_ts AND @end_ts", "{} BETWEEN @start_dt AND @end_dt"] * 2,
        "CAST({} AS DATE) BETWEEN @start_date AND @end_date",
        "{} BETWEEN @start_date AND @end_date",
        "{} <= @end_ts",
        "{0} >= @start_date AND {0} < @end_date + 1",
        "{} BETWEEN @start_dt - INTERVAL 12 HOUR AND @end_dt",
    ),
    Y: ("{} BETWEEN @start_ds AND @end_ds", "{} BETWEEN @start_ds AND @end_ds", "{} <= @end_ds"),
}
_TIME_LINKS = (
    "{0} BETWEEN {1} - 1 AND {1}",
    "{0} BETWEEN {1} - INTERVAL 2 DAY AND {1}",
    "{0} = {1} - 1",
    "{0} = {1} + 1",
    "{0} <= {1}",
    "{0} > {1}",
    "{0} + 1 >= {1} AND {0} < {1}",
    "{1} - {0} BETWEEN 0 AND 1",
    "{0} IS NOT DISTINCT FROM {1}",
    "{0} = {1} OR {0} IS NULL",
    "{0} = DATE_TRUNC('month', {1})",
    "DATE_TRUNC('week', {0}) = DATE_TRUNC('week', {1})",
)
_AGGREGATES = {
    N: ("SUM({})", "SUM({})", "COUNT({})", "COUNT(*)", "COUNT(DISTINCT {})", "MIN({})", "MAX({})"),
    F: ("AVG({})",),
}
_WINDOWS = (
    "SUM({0}) OVER (PARTITION BY {1})",
    "SUM({0}) OVER (PARTITION BY {2})",
    "COUNT(*) OVER (PARTITION BY {2}, {1})",
    "MAX({0}) OVER ()",
    "SUM({0}) OVER (ORDER BY {2})",
    "SUM({0}) OVER (PARTITION BY {1} ORDER BY {2})",
    "SUM({0}) OVER (PARTITION BY {1} ORDER BY {2} DESC)",
    "SUM({0}) OVER (ORDER BY {2} NULLS FIRST)",
    "RANK() OVER (PARTITION BY {2} ORDER BY {0})",
    "DENSE_RANK() OVER (ORDER BY {2})",
    f"ROW_NUMBER() OVER (PARTITION BY {{1}} ORDER BY {{2}} DESC{TIES})",
    f"ROW_NUMBER() OVER (PARTITION BY {{2}} ORDER BY {{0}}{TIES})",
    f"LAG({{0}}) OVER (PARTITION BY {{1}} ORDER BY {{2}}{TIES})",
    f"LEAD({{0}}) OVER (ORDER BY {{2}}{TIES})",
    f"SUM({{0}}) OVER (ORDER BY {{2}}{TIES} ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)",
)
_DATE_WINDOWS = (
    "SUM({0}) OVER (ORDER BY {2} RANGE BETWEEN INTERVAL 1 DAY PRECEDING AND CURRENT ROW)",
    "SUM({0}) OVER (PARTITION BY {1} ORDER BY {2} RANGE BETWEEN CURRENT ROW AND INTERVAL 1 DAY FOLLOWING)",
    "SUM({0}) OVER (PARTITION BY DATE_TRUNC('month', {2}))",
)


def constant(random, type_):
    return Call(random.choice(CONSTANTS[type_]), (), type_)


def leaf(random, scope, type_):
    fitting = [value for value in scope if value.type is type_]
    return random.choice(fitting) if fitting else constant(random, type_)


def formula(random, scope, type_, depth=1):
    """An operator at the top, with up to `depth` levels of them in all."""
    if type_ is B and random.random() < 0.15 and (bound := date_bound(random, scope)):
        return bound
    available = {B, type_, *(value.type for value in scope)}
    forms = [form for form in FORMS[type_] if available.issuperset(form[1:])] or FORMS[type_]
    form, *types = random.choice(forms)
    args = []
    for wanted in types:
        if (wanted is B and depth > -1) or (depth > 1 and random.random() < 0.4):
            args.append(formula(random, scope, wanted, depth - 1))
        elif args and wanted not in TIMES and random.random() < 0.5:
            args.append(constant(random, wanted))
        else:
            args.append(leaf(random, [value for value in scope if value not in args], wanted))
    return Call(form, tuple(args), type_)


def around(random, value, scope):
    """A formula of the same type that takes `value` as an argument."""
    forms = [form for form in FORMS[value.type] if value.type in form[1:]]
    if not forms:
        return Call("COALESCE({}, {})", (value, constant(random, value.type)), value.type)
    form, *types = random.choice(forms)
    args = [
        formula(random, scope, B) if t is B else leaf(random, scope if random.random() < 0.5 else (), t)
        for t in types
    ]
    args[types.index(value.type)] = value
    return Call(form, tuple(args), value.type)


def any_value(random, scope):
    type_ = random.choice((N, N, N, N, N, T, T, B, F, D))
    return (
        constant(random, type_)
        if random.random() < 0.15
        else formula(random, scope, type_, random.choice((1, 1, 2)))
    )


def a_time(random, scope):
    """Mostly the first time in scope, so that the clocks of a graph tend to line up."""
    times = [value for value in scope if value.type in TIMES]
    if not times:
        return None
    return times[0] if random.random() < 0.8 else random.choice(times)


def date_bound(random, scope):
    """A condition that holds on some days only, or looks as if it did."""
    time = a_time(random, scope)
    if time is None:
        return None
    if random.random() < 0.15:
        time = formula(random, [time], random.choice((D, time.type)))
    spelling = random.choice((time.type, time.type, Y, *((D, S) if time.type is not Y else ())))
    first, second = sorted((constant(random, spelling) for _ in range(2)), key=lambda bound: bound.form)
    if random.random() < 0.1:
        # Beside a date this is a moment, and beside text it is a longer text.
        first, second = (
            Call(text.removeprefix("TIMESTAMP "), (), Y) for text in sorted(random.sample(CONSTANTS[S], 2))
        )
    form = random.choice(
        (*COMPARISONS, "{} = {}", "{} = {}", "{} >= {}", "{} BETWEEN {} AND {}", "{} IN ({}, {})")
    )
    bounds = (first, second) if form.count("{}") == 3 else (random.choice((first, second)),)
    bound = Call(form, (time, *bounds), B)
    roll = random.random()
    if roll < 0.1:
        return Call(random.choice(("NOT {}", "{} IS NOT TRUE", "COALESCE({}, TRUE)")), (bound,), B)
    if roll < 0.3:
        other = date_bound(random, scope) if roll < 0.18 else formula(random, scope, B)
        return Call(random.choice(("{} AND {}", "{} OR {}")), (bound, other), B)
    return bound


def batch_filter(random, time):
    return Call(random.choice(_BATCH_FILTERS[time.type]), (time,), B)


def link(random, near, far, across_days=False):
    """The conditions that tie the rows of `far` to those of `near`."""
    conditions = []
    ours, theirs = a_time(random, near), a_time(random, far)
    if ours and theirs and ours.type is theirs.type and (across_days or random.random() < 0.7):
        is_shifted = ours.type is D and random.random() < (0.9 if across_days else 0.45)
        form = random.choice(_TIME_LINKS) if is_shifted else "{} = {}"
        conditions.append(Call(form, (theirs, ours), B))
    elif ours and theirs and ours.type is not theirs.type and (across_days or random.random() < 0.4):
        forms = ("CAST({} AS DATE) = CAST({} AS DATE)", "CAST({} AS TIMESTAMP) <= CAST({} AS TIMESTAMP)")
        conditions.append(Call(random.choice(forms), (theirs, ours), B))
    if not conditions or random.random() < 0.5:
        keys = (leaf(random, [ref for ref in side if ref.name == "k"] or side, N) for side in (near, far))
        conditions.append(Call("{} = {}", tuple(keys), B))
    if random.random() < 0.2:
        conditions.append(formula(random, random.choice((near, far, near + far)), B))
    return tuple(conditions)


def aggregate(random, scope, type_=N):
    if type_ is N and random.random() < 0.1:
        return Call("SUM({}) FILTER (WHERE {})", (leaf(random, scope, N), formula(random, scope, B)), N)
    form = random.choice(_AGGREGATES.get(type_, ("MIN({})", "MAX({})")))
    wanted = N if type_ is F else type_
    value = formula(random, scope, wanted) if random.random() < 0.25 else leaf(random, scope, wanted)
    return Call(form, (value,) if "{}" in form else (), type_)


def window(random, scope):
    key = random.choice(scope)
    time = a_time(random, scope) or key
    form = random.choice(_WINDOWS + (_DATE_WINDOWS if time.type is D else ()))
    return Call(form, (leaf(random, scope, N), key, time), N)
