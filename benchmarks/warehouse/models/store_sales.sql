-- Sales per shop and day.
MODEL (
  name dw.store_sales,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  store_id,
  COUNT(*) AS orders,
  SUM(items)::BIGINT AS items,
  SUM(net_amount)::DECIMAL(18, 2) AS sales
FROM dw.orders
WHERE status = 'completed' AND ds BETWEEN @start_date AND @end_date
GROUP BY ds, store_id
