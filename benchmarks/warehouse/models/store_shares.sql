-- Each shop's rank and share within its region.
MODEL (
  name dw.store_shares,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  d.ds,
  d.store_id,
  s.region,
  RANK() OVER (PARTITION BY d.ds, s.region ORDER BY d.sales DESC)::INT AS place,
  (d.sales / SUM(d.sales) OVER (PARTITION BY d.ds, s.region))::DECIMAL(7, 6) AS share
FROM dw.store_sales AS d
JOIN dw.stores AS s ON s.store_id = d.store_id
WHERE d.ds BETWEEN @start_date AND @end_date
