-- One row per order line, in dollars.
MODEL (
  name dw.order_lines,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds),
  audits (not_null(columns := (order_id, ds)))
);

WITH placed AS (
  SELECT order_id, store_id, status, currency, shipping, ordered_at, ds
  FROM dw.stg_orders
  WHERE ds BETWEEN @start_date AND @end_date
), priced AS (
  SELECT
    l.order_id,
    l.line_number,
    l.product_id,
    l.quantity,
    l.discount_rate,
    o.store_id,
    o.status,
    o.currency,
    (o.shipping * x.rate)::DECIMAL(18, 2) AS order_shipping,
    o.ordered_at,
    o.ds,
    (l.quantity * l.unit_price * x.rate)::DECIMAL(18, 2) AS gross
  FROM dw.stg_order_lines AS l
  JOIN placed AS o ON o.order_id = l.order_id
  JOIN raw.exchange_rates AS x ON x.currency = o.currency AND x.ds = o.ds
)
SELECT
  i.order_id,
  i.line_number,
  i.product_id,
  i.store_id,
  i.status,
  i.currency,
  p.name AS product_name,
  p.category,
  p.brand,
  i.quantity,
  i.gross AS gross_amount,
  (i.gross * (1 - i.discount_rate))::DECIMAL(18, 2) AS net_amount,
  (i.gross * s.tax_rate)::DECIMAL(18, 2) AS tax,
  (i.quantity * p.unit_cost)::DECIMAL(18, 2) AS cost,
  (i.order_shipping * i.quantity / SUM(i.quantity) OVER (PARTITION BY i.order_id, i.ds))::DECIMAL(18, 2) AS shipping,
  i.ordered_at,
  i.ds
FROM priced AS i
LEFT JOIN dw.products AS p ON p.product_id = i.product_id
JOIN dw.stores AS s ON s.store_id = i.store_id
