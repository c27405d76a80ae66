-- Buyers per month, by the month in which they signed up.
MODEL (
  name dw.retention,
  kind FULL
);

SELECT
  c.cohort,
  DATE_TRUNC('month', o.ds)::DATE AS month,
  COUNT(DISTINCT o.customer_id) AS buyers
FROM dw.orders AS o
JOIN dw.customers AS c ON c.customer_id = o.customer_id
GROUP BY 1, 2
