-- Tax owed per region and day.
MODEL (
  name dw.tax_returns,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  o.ds,
  s.region,
  SUM(o.tax)::DECIMAL(18, 2) AS tax
FROM dw.orders AS o
JOIN dw.stores AS s ON s.store_id = o.store_id
WHERE o.status = 'completed' AND o.ds BETWEEN @start_date AND @end_date
GROUP BY o.ds, s.region
