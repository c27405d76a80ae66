"""A revenue model with three branches upstream, and another pipeline beside it."""

import shutil
import sys

import pytest

from planner.cli import main
from tests.warehouse import Warehouse, daily, full, keyed, view

FEEDS = {"web_orders": 60, "store_orders": 90, "refunds": 12, "rates": 1}
SOURCES = """
CREATE SCHEMA raw;
CREATE TABLE raw.web_orders (id INT, placed_at TIMESTAMP, amount DECIMAL(9, 2), coupon TEXT);
CREATE TABLE raw.store_orders (id INT, day DATE, amount DECIMAL(9, 2), till INT);
CREATE TABLE raw.refunds (id INT, day DATE, amount DECIMAL(9, 2), reason TEXT);
CREATE TABLE raw.rates (day DATE, rate DECIMAL(6, 2));
CREATE TABLE raw.clicks (day DATE, page TEXT);
CREATE TABLE raw.campaigns (id INT, name TEXT);
"""
EXTERNAL = """
- name: raw.web_orders
  columns: {id: INT, placed_at: TIMESTAMP, amount: "DECIMAL(9, 2)", coupon: TEXT}
- name: raw.store_orders
  columns: {id: INT, day: DATE, amount: "DECIMAL(9, 2)", till: INT}
- name: raw.refunds
  columns: {id: INT, day: DATE, amount: "DECIMAL(9, 2)", reason: TEXT}
- name: raw.clicks
  columns: {day: DATE, page: TEXT}
- name: raw.campaigns
  columns: {id: INT, name: TEXT}
"""
MODELS = {
    "web": view("SELECT id, CAST(placed_at AS DATE) AS day, amount FROM raw.web_orders"),
    "orders": daily(
        "SELECT id, day, amount FROM w.web WHERE $BATCH UNION ALL SELECT id, day, amount FROM raw.store_orders WHERE $BATCH"
    ),
    "takings": daily("SELECT day, SUM(amount) AS amount FROM w.orders WHERE $BATCH GROUP BY day"),
    "refunds": keyed("id", "SELECT id, day, amount FROM raw.refunds WHERE $BATCH"),
    "rates": full("SELECT day, rate FROM raw.rates"),
    "revenue": daily(
        """SELECT t.day, CAST((t.amount - COALESCE(f.amount, 0)) * r.rate AS DECIMAL(12, 2)) AS revenue
        FROM w.takings AS t
        LEFT JOIN (SELECT day, SUM(amount) AS amount FROM w.refunds GROUP BY day) AS f ON f.day = t.day
        LEFT JOIN w.rates AS r ON r.day = t.day
        WHERE t.$BATCH"""
    ),
    "traffic": daily("SELECT day, page FROM raw.clicks WHERE $BATCH"),
}


def load(warehouse, days, **counts):
    """Each feed gets its usual rows for these days of March, unless told otherwise."""
    statements = []
    for day in days:
        date = f"DATE '2025-03-{day:02}'"
        values = {
            "web_orders": f"{day * 1000} + n, {date} + INTERVAL '9 hours', 10, NULL",
            "store_orders": f"{day * 1000 + 500} + n, {date}, 20, 1",
            "refunds": f"{day * 1000} + n, {date}, 5, 'late'",
            "rates": f"{date}, 1",
        }
        for feed, count in {**FEEDS, **counts}.items():
            statements.append(
                f"INSERT INTO raw.{feed} SELECT {values[feed]} FROM generate_series(1, {count}) AS t(n)"
            )
    warehouse.change_sources("; ".join(statements))


def set_up(warehouse):
    """Built on 11 March. The refunds of the 10th never came."""
    warehouse.change_sources(SOURCES)
    load(warehouse, range(1, 10))
    load(warehouse, [10], refunds=0)
    warehouse.write({"external_models.yaml": EXTERNAL}, **MODELS)
    warehouse.apply()


_built = {}


def built_pipeline(root, template):
    """A copy of its own; the first call builds the original."""
    if template not in _built:
        _built[template] = Warehouse(template.parent.parent / "pipeline", template)
        set_up(_built[template])
    pipeline = Warehouse(root, template)
    shutil.copyfile(_built[template].database, pipeline.database)
    pipeline.source_changes = list(_built[template].source_changes)
    pipeline.write({"external_models.yaml": EXTERNAL}, **MODELS)
    return pipeline


def command_line(warehouse, monkeypatch, capfd):
    """Runs `planner` in process, in the project and at its time: the exit status, output and errors."""

    def planner(*arguments, has_clock=True):
        monkeypatch.chdir(warehouse.root)
        monkeypatch.setattr(
            sys, "argv", ["planner", *map(str, arguments), *["--execution-time", warehouse.now] * has_clock]
        )
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return planner
