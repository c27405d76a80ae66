-- The checkout's order feed. It delivers at least once, and sends an order again when its status changes.
MODEL (
  name shop.raw_orders,
  kind SEED (path '$root/seeds/orders.csv'),
  columns (
    order_id INT,
    customer_id INT,
    status TEXT,
    channel TEXT,
    coupon TEXT,
    ordered_at TIMESTAMP,
    updated_at TIMESTAMP
  )
);
