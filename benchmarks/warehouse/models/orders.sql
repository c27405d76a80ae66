-- One row per order, with its totals and how it was paid.
MODEL (
  name dw.orders,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds),
  audits (unique_values(columns := (order_id)), not_null(columns := (net_amount)))
);

WITH totals AS (
  SELECT
    order_id,
    SUM(quantity) AS items,
    SUM(gross_amount) AS gross_amount,
    SUM(net_amount) AS net_amount,
    SUM(tax) AS tax
  FROM dw.order_lines
  WHERE ds BETWEEN @start_date AND @end_date
  GROUP BY order_id
), paid AS (
  SELECT order_id, MIN(method) AS method, SUM(fee) AS fees
  FROM dw.stg_payments
  GROUP BY order_id
)
SELECT
  o.order_id,
  o.customer_id,
  o.store_id,
  o.status,
  COALESCE(p.method, 'unpaid') AS payment_method,
  t.items::INT AS items,
  t.gross_amount::DECIMAL(18, 2) AS gross_amount,
  t.net_amount::DECIMAL(18, 2) AS net_amount,
  t.tax::DECIMAL(18, 2) AS tax,
  COALESCE(p.fees, 0)::DECIMAL(18, 2) AS fees,
  o.ordered_at,
  o.ds
FROM dw.stg_orders AS o
JOIN totals AS t ON t.order_id = o.order_id
LEFT JOIN paid AS p ON p.order_id = o.order_id
WHERE o.ds BETWEEN @start_date AND @end_date
