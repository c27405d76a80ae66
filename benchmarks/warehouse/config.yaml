gateways:
  local:
    connection:
      type: duckdb
      database: warehouse.duckdb

model_defaults:
  dialect: duckdb
  start: '2023-01-01'
  cron: '@daily'

disable_anonymized_analytics: true
