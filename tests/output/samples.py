"""Report documents for the renderers' tests."""

from planner.documents.plan import ModelEntry, PlanReport, Step, Totals

YEAR = [("2024-01-01", "2024-12-30")]
PATCH = {
    "action": "patch",
    "intervals": [("2024-01-08", "2024-01-10")],
    "interval_count": 3,
    "carried_count": 362,
}
REBUILD = {"action": "rebuild", "intervals": YEAR, "interval_count": 365}
FINDING = {
    "rule": "expression-changed",
    "message": "amount is computed differently.",
    "column": "amount",
    "old": "price * quantity",
    "new": "price * quantity - discount",
    "path": "models/orders.sql",
    "line": 9,
}


def entry(name, category="unaffected", **fields):
    defaults = {
        "action": "reuse",
        "kind": "incremental_by_time_range",
        "edited": False,
        "total_interval_count": 365,
        "stock_interval_count": 365,
    }
    return ModelEntry(name=name, category=category, **defaults | fields)


def column(name, *via):
    steps = [Step(model=step.rpartition(".")[0], column=step.rpartition(".")[2]) for step in via]
    return {"name": name, "change": "modified", "rule": "expression-changed", "via": steps}


def edited(name="shop.orders", **fields):
    return entry(
        name,
        "column_level",
        **PATCH | {"edited": True, "columns": [column("amount")], "findings": [FINDING]} | fields,
    )


def reached(name, *upstream, **fields):
    columns = [column("amount", *(f"{model}.amount" for model in upstream))]
    return entry(name, "column_level", **PATCH | {"parents": [upstream[0]], "columns": columns} | fields)


def plan(*models, **fields):
    totals = Totals(
        intervals=sum(model.interval_count for model in models),
        stock_intervals=sum(model.stock_interval_count for model in models),
    )
    defaults = {"environment": "prod", "compared_with": "prod", "has_changes": bool(models), "totals": totals}
    return PlanReport(models=list(models), **defaults | fields)


def small():
    reads = [Step(model="shop.orders", column=name) for name in ("id", "ds")]
    return plan(
        edited(),
        reached("shop.revenue", "shop.orders", columns=[column("revenue", "shop.orders.amount")]),
        entry("shop.order_counts", parents=["shop.orders"], reads=reads),
    )


def large(fan_out, size=300):
    """Reached models, each the child of an earlier one, and 40 unaffected ones."""
    trails = [["shop.orders"]]
    for i in range(size):
        trails.append([f"mart.m{i:03}", *trails[i // fan_out]])
    idle = [entry(f"idle.u{i:02}", parents=["shop.orders"]) for i in range(40)]
    return plan(edited(), *(reached(*trail, may_shrink=True) for trail in trails[1:]), *idle)


def mixed():
    rows = {"parents": ["shop.customers"], "rows_via": [Step(model="shop.customers")]}
    whole = {"unit": "run", "total_interval_count": 1, "stock_interval_count": 1}
    nothing = {"total_interval_count": 0, "stock_interval_count": 0}
    filter = {
        "rule": "filter-changed",
        "message": "The WHERE clause keeps other rows.",
        "path": "models/staging/customers.sql",
        "line": 14,
        "old": "active",
        "new": "active AND NOT is_test",
    }
    return plan(
        entry("raw.rates", "column_level", kind="seed", edited=True, action="rebuild", interval_count=1, columns=[column("rate")], **whole),
        entry("shop.customers", "breaking", edited=True, findings=[filter], reason="The filter is not bounded in time.", **REBUILD),
        entry("shop.active", "breaking", kind="view", action="rebuild", **rows, **nothing),
        entry("shop.日本の顧客", "breaking", kind="full", action="rebuild", interval_count=1, may_shrink=True, **rows, **whole),
        entry("warehouse_production.marketing_attribution.customer_lifetime_value_by_acquisition_channel_and_week", "breaking", stock_misses=True, stock_interval_count=0, not_understood="the Python macro @pick", warnings=["Its sources start later than its history."], **rows, **REBUILD),
        entry("shop.items", "column_level", edited=True, action="derive", carried_count=365, audits=["not_null", "unique_values"], columns=[{"name": "sku", "old_name": "code", "change": "renamed", "rule": "column-renamed"}]),
        entry("shop.legacy", "removed", edited=True, action="drop", **nothing),
        environment="dev",
        warnings=["prod is 2 days behind."],
    )  # fmt: skip
