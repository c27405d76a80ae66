-- Order lines in dollars, without the feed's repeated deliveries.
MODEL (
  name shop.stg_order_lines,
  kind VIEW,
  grain (order_id, line_number)
);

SELECT DISTINCT
  order_id,
  line_number,
  product_id,
  quantity,
  @to_dollars(unit_price_cents) AS unit_price
FROM shop.raw_order_lines
