test_a_run_covers_its_first_and_last_day_and_no_other:
  model: shop.revenue
  vars: {start: 2024-01-10, end: 2024-01-11}
  inputs:
    shop.orders:
      - {status: paid, amount: 1, order_date: 2024-01-09}
      - {status: paid, amount: 20, order_date: 2024-01-10}
      - {status: paid, amount: 300, order_date: 2024-01-11}
      - {status: paid, amount: 4000, order_date: 2024-01-12}
  outputs:
    partial: true
    query:
      - {order_date: 2024-01-10, revenue: 20}
      - {order_date: 2024-01-11, revenue: 300}

test_only_paid_orders_are_revenue:
  model: shop.revenue
  vars: {start: 2024-01-10, end: 2024-01-10}
  inputs:
    shop.orders:
      - {status: paid, amount: 50, order_date: 2024-01-10}
      - {status: refunded, amount: 7, order_date: 2024-01-10}
      - {status: cancelled, amount: 9, order_date: 2024-01-10}
  outputs:
    query:
      - {order_date: 2024-01-10, revenue: 50, sales_tax: 4}
