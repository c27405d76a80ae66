-- One row per parcel, on its order's day.
MODEL (
  name dw.deliveries,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  o.order_id,
  o.store_id,
  s.carrier,
  DATE_DIFF('hour', o.ordered_at, s.shipped_at)::INT AS hours_to_ship,
  DATE_DIFF('hour', o.ordered_at, s.delivered_at)::INT AS hours_to_deliver,
  o.ds
FROM dw.orders AS o
JOIN dw.stg_shipments AS s ON s.order_id = o.order_id
WHERE o.ds BETWEEN @start_date AND @end_date
