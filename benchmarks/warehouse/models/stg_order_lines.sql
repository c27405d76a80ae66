-- Order lines, with prices in whole currency units.
MODEL (
  name dw.stg_order_lines,
  kind VIEW
);

SELECT
  order_id,
  line_number,
  product_id,
  quantity,
  (unit_price_cents * 0.01)::DECIMAL(18, 2) AS unit_price,
  (COALESCE(discount_percent, 0) * 0.01)::DECIMAL(4, 2) AS discount_rate
FROM raw.order_lines
