-- One row per order line, priced and costed.
MODEL (
  name shop.order_lines,
  -- A refund reaches the feed up to two days after its order, so every daily model looks that far back.
  kind INCREMENTAL_BY_TIME_RANGE (time_column order_date, lookback 2),
  end '2024-01-30',
  grain (order_id, line_number),
  audits (unique_combination_of_columns(columns := (order_id, line_number)), not_negative(column := line_amount))
);

SELECT
  l.order_id,
  l.line_number,
  l.product_id,
  COALESCE(p.category, 'gift card') AS category,
  o.status,
  l.quantity,
  (l.quantity * l.unit_price)::DECIMAL(12, 2) AS line_amount, -- Dollars, before discounts.
  @to_dollars(l.quantity * COALESCE(p.unit_cost_cents, 0)) AS line_cost,
  o.order_date
FROM shop.stg_order_lines AS l
JOIN shop.stg_orders AS o ON o.order_id = l.order_id
LEFT JOIN shop.raw_products AS p ON p.product_id = l.product_id
WHERE o.order_date BETWEEN @start_date AND @end_date
