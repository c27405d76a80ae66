-- One row per order, whatever became of it. Most reports start here.
MODEL (
  name shop.orders,
  kind INCREMENTAL_BY_TIME_RANGE (time_column order_date, lookback 2),
  end '2024-01-30',
  grain order_id,
  audits (
    unique_values(columns := (order_id)),
    not_null(columns := (order_id, amount, order_date)),
    accepted_values(column := status, is_in := ('paid', 'cancelled', 'refunded')),
    not_negative(column := amount)
  )
);

WITH totals AS (
  SELECT
    order_id,
    order_date,
    SUM(quantity) AS items,
    SUM(line_amount) AS subtotal
  FROM shop.order_lines
  WHERE order_date BETWEEN @start_date AND @end_date
  GROUP BY order_id, order_date
)
SELECT
  o.order_id,
  o.customer_id, -- NULL for a guest checkout.
  o.status,
  o.channel,
  o.coupon,
  t.items::INT AS items,
  CASE
    WHEN o.coupon = 'WELCOME' THEN t.subtotal * 0.90
    ELSE t.subtotal
  END::DECIMAL(12, 2) AS amount, -- Dollars, after discounts and before tax.
  o.ordered_at,
  o.order_date
FROM shop.stg_orders AS o
JOIN totals AS t ON t.order_id = o.order_id AND t.order_date = o.order_date
WHERE o.order_date BETWEEN @start_date AND @end_date
