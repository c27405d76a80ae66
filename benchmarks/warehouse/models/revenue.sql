-- Takings per day.
MODEL (
  name dw.revenue,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds),
  audits (unique_values(columns := (ds)))
);

SELECT
  ds,
  COUNT(*) AS orders,
  SUM(net_amount)::DECIMAL(18, 2) AS revenue,
  SUM(gross_amount - net_amount)::DECIMAL(18, 2) AS discounts
FROM dw.orders
WHERE status = 'completed' AND ds BETWEEN @start_date AND @end_date
GROUP BY ds
