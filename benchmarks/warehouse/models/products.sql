-- The catalogue.
MODEL (
  name dw.products,
  kind FULL,
  audits (unique_values(columns := (product_id)))
);

SELECT
  product_id,
  name,
  category,
  brand,
  (unit_cost_cents * 0.01)::DECIMAL(18, 2) AS unit_cost
FROM raw.products
