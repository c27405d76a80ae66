-- What each customer has spent.
MODEL (
  name dw.customer_value,
  kind FULL
);

SELECT
  c.customer_id,
  c.country,
  COUNT(o.order_id) AS orders,
  COALESCE(SUM(o.net_amount), 0)::DECIMAL(18, 2) AS lifetime_value
FROM dw.customers AS c
LEFT JOIN dw.orders AS o ON o.customer_id = c.customer_id AND o.status = 'completed'
GROUP BY c.customer_id, c.country
