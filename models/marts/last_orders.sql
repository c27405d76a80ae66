-- Each customer's most recent order, for the win-back mailing.
MODEL (
  name shop.last_orders,
  kind INCREMENTAL_BY_UNIQUE_KEY (unique_key customer_id),
  end '2024-01-30',
  owner marketing,
  grain customer_id,
  audits (not_null(columns := (customer_id)))
);

SELECT
  customer_id,
  order_id,
  ordered_at
FROM shop.orders
-- A merge never matches a NULL key, so each run would add the guests again.
WHERE customer_id IS NOT NULL AND order_date BETWEEN @start_date AND @end_date
QUALIFY ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY ordered_at DESC, order_id DESC) = 1
