test_the_welcome_coupon_takes_a_tenth_off_the_whole_order:
  model: shop.orders
  vars: {start: 2024-01-10, end: 2024-01-10}
  inputs:
    shop.stg_orders:
      - {order_id: 1, coupon: WELCOME, order_date: 2024-01-10}
      - {order_id: 2, order_date: 2024-01-10}
    shop.order_lines:
      - {order_id: 1, quantity: 2, line_amount: 24, order_date: 2024-01-10}
      - {order_id: 1, quantity: 1, line_amount: 6, order_date: 2024-01-10}
      - {order_id: 2, quantity: 1, line_amount: 12, order_date: 2024-01-10}
  outputs:
    partial: true
    query:
      - {order_id: 1, amount: 27}
      - {order_id: 2, amount: 12}
