-- Units that came back.
MODEL (
  name dw.refunds,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  category,
  COUNT(DISTINCT order_id) AS orders,
  SUM(quantity)::BIGINT AS units
FROM dw.order_lines
WHERE status = 'refunded' AND ds BETWEEN @start_date AND @end_date
GROUP BY ds, category
