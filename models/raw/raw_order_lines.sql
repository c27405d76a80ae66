-- The lines of each order, from the same feed. Gift cards are not in the catalogue and have no product_id.
MODEL (
  name shop.raw_order_lines,
  kind SEED (path '$root/seeds/order_lines.csv'),
  columns (order_id INT, line_number INT, product_id INT, quantity INT, unit_price_cents INT)
);
