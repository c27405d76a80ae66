-- Each customer's most recent order.
MODEL (
  name dw.last_orders,
  kind INCREMENTAL_BY_UNIQUE_KEY (unique_key customer_id)
);

SELECT
  customer_id,
  order_id,
  store_id,
  ordered_at
FROM dw.orders
WHERE customer_id IS NOT NULL AND ds BETWEEN @start_date AND @end_date
QUALIFY ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY ordered_at DESC, order_id DESC) = 1
