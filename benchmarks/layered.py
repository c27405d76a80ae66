"""Generates a project of any number of models, in layers over a few sources."""

from __future__ import annotations

import random

from benchmarks.editing import Edit, Replace

LAYERS = 8
NOW = "2024-01-31 01:00:00"
MEASURES = ("amount", "quantity", "cost", "fee")
TIME_RANGE = "INCREMENTAL_BY_TIME_RANGE (time_column ds)"
UNIQUE_KEY = "INCREMENTAL_BY_UNIQUE_KEY (unique_key (id, ds))"
KINDS = {TIME_RANGE: 9, "VIEW": 5, "FULL": 5, UNIQUE_KEY: 1}
"""Each kind with its weight."""

CONFIG = """\
gateways:
  local:
    connection: {type: duckdb, database: warehouse.duckdb}
model_defaults: {dialect: duckdb, start: '2024-01-01', cron: '@daily'}
disable_anonymized_analytics: true
"""

SOURCE = """\
SELECT
  n::INT AS id,
  'region ' || (n % {salt})::TEXT AS region,
  (n * 7 + {salt})::BIGINT AS amount,
  (n % 5)::BIGINT AS quantity,
  (n * 3)::BIGINT AS cost,
  (n % 11)::BIGINT AS fee,
  (DATE '2024-01-01' + (n % 30)::INT)::DATE AS ds
FROM RANGE(60) AS t(n)
"""
PROJECTION = """\
SELECT
  a.id,
  COALESCE(a.region, 'unknown') AS region,
  CASE WHEN a.{w} > {salt} THEN a.{w} ELSE 0 END::BIGINT AS amount,
  a.{x}::BIGINT AS quantity,
  (a.{y} + {salt})::BIGINT AS cost,
  a.quantity::BIGINT AS fee,
  a.ds
FROM {first} AS a
WHERE a.id >= 0{during}
"""
JOIN = """\
WITH totals AS (
  SELECT id, ds, SUM({y}) AS total, MAX({x}) AS most
  FROM {second}
  GROUP BY id, ds
)
SELECT
  a.id,
  a.region,
  (a.{w} + COALESCE(b.total, 0))::BIGINT AS amount,
  a.quantity::BIGINT AS quantity,
  COALESCE(b.most, {salt})::BIGINT AS cost,
  a.{x}::BIGINT AS fee,
  a.ds
FROM {first} AS a
LEFT JOIN totals AS b ON b.id = a.id AND b.ds = a.ds
WHERE a.region IS NOT NULL{during}
"""
AGGREGATE = """\
SELECT
  a.id,
  MIN(a.region) AS region,
  SUM(a.{w})::BIGINT AS amount,
  COUNT(*)::BIGINT AS quantity,
  MAX(a.{x})::BIGINT AS cost,
  SUM(a.{y} % {salt})::BIGINT AS fee,
  a.ds
FROM {first} AS a
WHERE a.id >= 0{during}
GROUP BY a.id, a.ds
"""
WINDOW = """\
SELECT
  a.id,
  b.region,
  SUM(a.{w}) OVER (PARTITION BY a.ds, b.region)::BIGINT AS amount,
  RANK() OVER (PARTITION BY a.ds ORDER BY a.id)::BIGINT AS quantity,
  b.{x}::BIGINT AS cost,
  (a.{y} - {salt})::BIGINT AS fee,
  a.ds
FROM {first} AS a
JOIN {second} AS b ON b.id = a.id AND b.ds = a.ds
WHERE a.id >= 0{during}
"""

HUB_EDIT = Edit("hub", "A hub's column", (Replace("models/hub.sql", "(n * 7 +", "(n * 8 +"),))
"""It reaches a share of the hub's descendants that differs from size to size."""
HUB_FILTER = Edit("filter", "A hub's rows", (Replace("models/hub.sql", "AS t(n)", "AS t(n)\nWHERE n > 0"),))
"""It reaches them all."""


def layered_project(size: int) -> dict[str, str]:
    """The project's files. Each model reads the layer before it.

    Half of every layer descends from the hub.
    """
    draw = random.Random(size)
    sources = ["hub", *(f"source_{number}" for number in range(1, max(2, size // 25)))]
    files = {"config.yaml": CONFIG}
    for salt, name in enumerate(sources, start=2):
        files[f"models/{name}.sql"] = _model(name, "FULL", SOURCE.format(salt=salt))
    under_hub, apart = sources[:1], sources[1:]
    for layer in range(LAYERS):
        names = [f"layer{layer}_{number}" for number in range(layer, size - len(sources), LAYERS)]
        for position, name in enumerate(names):
            choices = (apart, apart) if position % 2 else (under_hub, under_hub + apart)
            first, second = map(draw.choice, choices)
            (kind,) = draw.choices(list(KINDS), list(KINDS.values()))
            files[f"models/{name}.sql"] = _model(name, kind, _query(draw, kind, first, second))
        under_hub, apart = names[::2], names[1::2]
    return files


def _query(draw: random.Random, kind: str, first: str, second: str) -> str:
    w, x, y = draw.sample(MEASURES, 3)
    return draw.choice([PROJECTION, JOIN, AGGREGATE, WINDOW]).format(
        first=f"gen.{first}",
        second=f"gen.{second}",
        w=w,
        x=x,
        y=y,
        salt=draw.randrange(2, 100),
        during=" AND a.ds BETWEEN @start_date AND @end_date" if kind in (TIME_RANGE, UNIQUE_KEY) else "",
    )


def _model(name: str, kind: str, query: str) -> str:
    return f"MODEL (name gen.{name}, kind {kind});\n\n{query}"
