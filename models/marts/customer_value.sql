-- What each customer has spent so far, those who never ordered included.
MODEL (
  name shop.customer_value,
  kind FULL,
  owner marketing,
  grain customer_id,
  audits (unique_values(columns := (customer_id)))
);

WITH spending AS (
  SELECT customer_id, SUM(amount) AS spent
  FROM shop.orders
  WHERE status = 'paid'
  GROUP BY customer_id
), visits AS (
  SELECT customer_id, COUNT(*) AS visits
  FROM shop.active_customers
  GROUP BY customer_id
)
SELECT
  c.customer_id,
  c.country,
  COALESCE(s.spent, 0)::DECIMAL(12, 2) AS lifetime_value,
  COALESCE(v.visits, 0)::INT AS visits
FROM shop.customers AS c
LEFT JOIN spending AS s ON s.customer_id = c.customer_id
LEFT JOIN visits AS v ON v.customer_id = c.customer_id
