-- The catalogue, with what each product costs us.
MODEL (
  name shop.raw_products,
  kind SEED (path '$root/seeds/products.csv'),
  columns (product_id INT, name TEXT, category TEXT, unit_cost_cents INT),
  grain product_id,
  audits (unique_values(columns := (product_id)))
);
