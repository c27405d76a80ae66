-- Who ordered on which day. Guests cannot be told apart, so they are left out.
MODEL (
  name shop.active_customers,
  kind INCREMENTAL_BY_TIME_RANGE (time_column order_date, lookback 2),
  end '2024-01-30',
  owner marketing
);

SELECT DISTINCT
  order_date,
  customer_id
FROM shop.orders
WHERE customer_id IS NOT NULL AND order_date BETWEEN @start_date AND @end_date
