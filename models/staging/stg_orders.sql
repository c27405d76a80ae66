-- The latest version of each order. A table, so that every reader sees the same one when two versions tie.
MODEL (
  name shop.stg_orders,
  kind FULL,
  end '2024-01-30',
  grain order_id
);

SELECT
  order_id,
  customer_id,
  status,
  channel,
  coupon,
  ordered_at,
  ordered_at::DATE AS order_date
FROM shop.raw_orders
QUALIFY ROW_NUMBER() OVER (PARTITION BY order_id ORDER BY updated_at DESC) = 1
