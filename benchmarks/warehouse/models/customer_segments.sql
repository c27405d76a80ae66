-- Customers in ten bands by what they have spent.
MODEL (
  name dw.customer_segments,
  kind VIEW
);

SELECT
  v.customer_id,
  NTILE(10) OVER (ORDER BY v.lifetime_value DESC, v.customer_id)::INT AS decile,
  l.ordered_at AS last_ordered_at
FROM dw.customer_value AS v
LEFT JOIN dw.last_orders AS l ON l.customer_id = v.customer_id
