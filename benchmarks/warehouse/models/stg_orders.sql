-- Orders, without those that the shops place to test their tills.
MODEL (
  name dw.stg_orders,
  kind VIEW
);

SELECT
  order_id,
  customer_id,
  store_id,
  LOWER(status) AS status,
  currency,
  (shipping_cents * 0.01)::DECIMAL(18, 2) AS shipping,
  ordered_at,
  ordered_at::DATE AS ds
FROM raw.orders
WHERE NOT is_test
