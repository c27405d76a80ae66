-- Sales per product and day.
MODEL (
  name dw.product_sales,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  product_id,
  category,
  SUM(quantity)::BIGINT AS units,
  SUM(net_amount)::DECIMAL(18, 2) AS sales
FROM dw.order_lines
WHERE status = 'completed' AND ds BETWEEN @start_date AND @end_date
GROUP BY ds, product_id, category
