"""One warehouse that the planner built, for the tests of approval and saved plans."""

import shutil

from tests.warehouse import Warehouse, daily, full, keyed

SALES = daily("SELECT id, day, shop_id, units, price, method FROM src.sales WHERE $BATCH")
MODELS = {
    "sales": SALES,
    "per_day": daily(
        "SELECT day, SUM(units) AS units FROM w.sales WHERE $BATCH GROUP BY day", kind="lookback 1"
    ),
    "latest": keyed(
        "method",
        "SELECT method, MAX(id) AS id FROM w.sales WHERE $BATCH AND method IS NOT NULL GROUP BY method",
    ),
    "shops": full("SELECT id, name FROM src.shops"),
}
MORE_UNITS = SALES.replace("units,", "units + DAY(sent)::INT AS units,")
NO_PRICE = SALES.replace(" price,", "")
REFACTORED = SALES.replace("WHERE", "AS s WHERE")

_built = {}


def built_shop(root, template):
    """A copy of its own; the first call builds the original."""
    if template not in _built:
        original = Warehouse(template.parent.parent / "shop", template)
        original.write(**MODELS)
        original.apply()
        _built[template] = original.database
    shop = Warehouse(root, template)
    shutil.copyfile(_built[template], shop.database)
    shop.write(**MODELS)
    return shop


def everything(shop):
    """Every row of the database, with SQLMesh's state and the planner's records."""
    schemas = shop.sql("SELECT DISTINCT table_schema FROM information_schema.tables")
    return {schema: shop.tables(schema) for (schema,) in schemas}


def recorded(shop):
    return shop.sql("SELECT environment, model, kind, reason FROM sqlmesh_planner.decisions ORDER BY ALL")
