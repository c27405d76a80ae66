-- Orders per day and channel, for staffing the packing room.
MODEL (
  name shop.order_counts,
  kind INCREMENTAL_BY_TIME_RANGE (time_column order_date, lookback 2),
  end '2024-01-30',
  grain (order_date, channel),
  audits (parts_within_whole(part := guest_orders, whole := orders))
);

SELECT
  order_date,
  channel,
  COUNT(*)::INT AS orders,
  COUNT(*) FILTER (WHERE customer_id IS NULL)::INT AS guest_orders
FROM shop.orders
WHERE order_date BETWEEN @start_date AND @end_date
GROUP BY order_date, channel
