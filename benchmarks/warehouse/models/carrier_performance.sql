-- Late and lost parcels per carrier.
MODEL (
  name dw.carrier_performance,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  carrier,
  COUNT(*) AS parcels,
  COUNT(*) FILTER (WHERE hours_to_deliver > 96) AS late,
  COUNT(*) FILTER (WHERE hours_to_deliver IS NULL) AS lost,
  MAX(hours_to_ship) AS slowest_dispatch
FROM dw.deliveries
WHERE ds BETWEEN @start_date AND @end_date
GROUP BY ds, carrier
