"""Projects as they are. Each ends equal to a plain project that stock SQLMesh builds from scratch."""

import codecs

import pytest

import planner
from tests.warehouse import EXTERNAL, Warehouse, actions, daily, entries, full, model

SALES = "SELECT id, day, units, price FROM src.sales WHERE $BATCH"
# It needs a column that is not stored, so it cannot be derived.
FIXED = SALES.replace(
    "price", "IF(day = '2025-03-04' AND method = 'refund', 0, price)::DECIMAL(9, 2) AS price"
)
TOTALS = "SELECT day, SUM(price) AS total FROM w.sales WHERE $BATCH GROUP BY day"

CONFIG_PY = """
from sqlmesh.core.config import Config, DuckDBConnectionConfig, GatewayConfig, ModelDefaultsConfig

live = Config(
    gateways={{"local": GatewayConfig(connection=DuckDBConnectionConfig(database={database!r}))}},
    model_defaults=ModelDefaultsConfig(dialect="duckdb", start="2025-03-01"),
)
"""
QUOTED = """MODEL (name w."Ümsatz je Tag", kind INCREMENTAL_BY_TIME_RANGE (time_column "tag €"), audits (known));
SELECT id, day AS "tag €", price AS "preis ""net"".x", 'two
lines' AS "select" FROM src.sales WHERE day BETWEEN @start_date AND @end_date"""
BLUEPRINT = """MODEL (name w.@{part}_sum, kind FULL, blueprints ((part := odd, rest := 1), (part := even, rest := 0)));
SELECT SUM("preis ""net"".x") AS "合計" FROM w."Ümsatz je Tag" WHERE id % 2 = @rest"""
SIGNAL = """
import os
from sqlmesh import signal

@signal()
def ready(batch):
    return [(start, end) for start, end in batch if str(start.date()) != os.environ.get("HELD")]
"""


def test_config_py_odd_paths_and_names_blueprints_and_files_saved_on_windows(tmp_path, template):
    warehouse = Warehouse(tmp_path / "the [new] café's", template)
    files = {"models/ü b.sql": QUOTED, "models/和.sql": BLUEPRINT}
    warehouse.build({**files, "audits/known.sql": "AUDIT (name known);\nFROM @this_model WHERE id IS NULL"})
    (warehouse.root / "config.yaml").unlink()
    (warehouse.root / "config.py").write_text(CONFIG_PY.format(database=str(warehouse.database)))

    def save_on_windows():
        for path in (*warehouse.files, "config.py", "external_models.yaml"):
            file = warehouse.root / path
            file.write_text(file.read_text("utf-8-sig"), "utf-8-sig", newline="\r\n")
            assert file.read_bytes().startswith(codecs.BOM_UTF8)

    save_on_windows()
    said = []
    assert not warehouse.plan(config="live", progress=said.append).has_changes
    assert any("ü b.sql starts with a byte order mark" in line for line in said)

    edited = QUOTED.replace("price AS", "IF(day = '2025-03-04' AND units = 4, 0, price)::DECIMAL(9, 2) AS")
    warehouse.write(
        {"models/ü b.sql": edited, "models/和.sql": BLUEPRINT.replace("part := even", "part := other")}
    )
    save_on_windows()
    report = warehouse.apply(config="live")
    assert actions(report)['"Ümsatz je Tag"'] == "patch"
    assert entries(report)["other_sum"].old_name == "w.even_sum"
    assert warehouse.ran == {"ümsatz je tag": 1, "odd_sum": 1, "other_sum": 1}
    assert warehouse.tables() == warehouse.from_scratch()


def test_projects_on_one_state_are_planned_together_or_alone(warehouse):
    other = Warehouse(warehouse.root.parent / "other", None)
    other.database = warehouse.database
    (other.root / "external_models.yaml").unlink()
    warehouse.configure("project: one\n")
    other.configure("project: other\n")
    warehouse.write(sales=daily(SALES))
    other.write(totals=daily(TOTALS), everything=full("SELECT * FROM w.sales"))
    both = {"paths": [warehouse.root, other.root], "execution_time": warehouse.now}
    assert entries(planner.apply(**both))["totals"].path == "../other/models/totals.sql"

    warehouse.write(sales=daily(SALES.replace(", price", "")))
    assert ["w.totals" in refusal.message for refusal in warehouse.plan().refusals] == [True]

    warehouse.write(sales=daily(FIXED.replace("units, ", "")))
    assert actions(warehouse.apply()) == {"sales": "patch", "totals": "patch", "everything": "rebuild"}
    assert not planner.plan(**both).has_changes
    warehouse.files |= other.files
    assert warehouse.tables() == warehouse.from_scratch()


def test_each_table_is_carried_on_its_own_gateway_and_in_its_own_catalog(warehouse):
    far = Warehouse(warehouse.root.parent / "far", warehouse.template)
    far.database = far.database.rename(far.root / "far.duckdb")
    mart = Warehouse(warehouse.root.parent / "mart", None)
    mart.database = mart.root / "mart.duckdb"
    (warehouse.root / "config.yaml").write_text(f"""
gateways:
  local:
    connection: {{type: duckdb, catalogs: {{db: '{warehouse.database}', mart: '{mart.database}'}}}}
  far:
    connection: {{type: duckdb, database: '{far.database}'}}
default_gateway: local
gateway_managed_virtual_layer: true
model_defaults: {{dialect: duckdb, start: '2025-03-01'}}
""")
    warehouse.write({"external_models.yaml": EXTERNAL + EXTERNAL.replace("src.", "far.src.")})

    def write(sales):
        totals = daily(TOTALS).replace("w.$NAME", "mart.w.totals")
        warehouse.write(sales=daily(sales), totals=totals, away=daily(sales, "gateway far"))

    write(SALES)
    warehouse.apply()
    write(FIXED)
    assert actions(warehouse.apply()) == {"sales": "patch", "totals": "patch", "away": "patch"}
    assert warehouse.ran == {"sales": 1, "totals": 1, "away": 1}
    warehouse.write(totals=daily(TOTALS), away=daily(FIXED))
    assert {**warehouse.tables(), **mart.tables(), **far.tables()} == warehouse.from_scratch()


def test_signals_materialized_views_and_scd_tables(warehouse, monkeypatch):
    history = "SELECT id, day::TIMESTAMP AS updated_at, units, method FROM src.sales"
    scd = "SCD_TYPE_2_BY_TIME (unique_key id, forward_only false, disable_restatement false)"
    warehouse.build(
        {"signals/__init__.py": SIGNAL},
        sales=daily(SALES, "signals [ready()]"),
        totals=daily(TOTALS),
        peak=model("VIEW (materialized true)", "SELECT MAX(total) AS peak FROM w.totals"),
        history=model(scd, history),
    )
    warehouse.write(
        sales=daily(FIXED, "signals [ready()]"),
        history=model(scd, history.replace("units, method", "units AS n")),
    )
    before = warehouse.tables()
    monkeypatch.setenv("HELD", "2025-03-04")
    with pytest.raises(planner.RefusedError, match=r"signal holds back 2025-03-04 of w\.sales"):
        warehouse.apply()
    assert warehouse.tables() == before

    monkeypatch.delenv("HELD")
    report = warehouse.apply()
    assert actions(report) == {"sales": "patch", "totals": "patch", "peak": "rebuild", "history": "derive"}
    assert warehouse.ran == {"sales": 1, "totals": 1}
    warehouse.assert_right()
