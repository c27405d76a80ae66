test_a_correction_replaces_its_order_and_a_repeat_counts_once:
  model: shop.stg_orders
  inputs:
    shop.raw_orders:
      - {order_id: 1, status: paid, ordered_at: 2024-01-09 10:00:00, updated_at: 2024-01-09 10:00:00}
      - {order_id: 1, status: refunded, ordered_at: 2024-01-09 10:00:00, updated_at: 2024-01-11 08:00:00}
      - {order_id: 2, status: paid, ordered_at: 2024-01-09 23:59:59, updated_at: 2024-01-09 23:59:59}
      - {order_id: 2, status: paid, ordered_at: 2024-01-09 23:59:59, updated_at: 2024-01-09 23:59:59}
  outputs:
    partial: true
    query:
      - {order_id: 1, status: refunded, order_date: 2024-01-09}
      - {order_id: 2, status: paid, order_date: 2024-01-09}
