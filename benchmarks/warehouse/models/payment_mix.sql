-- Orders and fees per way of paying.
MODEL (
  name dw.payment_mix,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  payment_method,
  COUNT(*) AS orders,
  SUM(fees)::DECIMAL(18, 2) AS fees
FROM dw.orders
WHERE ds BETWEEN @start_date AND @end_date
GROUP BY ds, payment_method
