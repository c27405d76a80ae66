# The example warehouse: an invented coffee shop's January, on embedded DuckDB.
gateways:
  local:
    connection:
      type: duckdb
      database: warehouse.duckdb

default_gateway: local

model_defaults:
  dialect: duckdb
  start: '2024-01-01'
  cron: '@daily'
  owner: analytics

variables:
  sales_tax_rate: 0.08

disable_anonymized_analytics: true
