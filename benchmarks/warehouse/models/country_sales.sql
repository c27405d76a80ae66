-- Sales by the customer's country; guests have none.
MODEL (
  name dw.country_sales,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  o.ds,
  c.country,
  COUNT(DISTINCT o.customer_id) AS buyers,
  SUM(o.net_amount)::DECIMAL(18, 2) AS sales
FROM dw.orders AS o
LEFT JOIN dw.customers AS c ON c.customer_id = o.customer_id
WHERE o.status = 'completed' AND o.ds BETWEEN @start_date AND @end_date
GROUP BY o.ds, c.country
