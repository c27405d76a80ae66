# Who reads the warehouse from outside the project: see docs/consumers.md.
consumers:
  sales_dashboard:
    owner: growth
    pin: orders@1.0
    kind: dashboard
    query: |
      SELECT order_date, channel, SUM(amount) AS sales
      FROM shop.orders
      WHERE status = 'paid'
      GROUP BY order_date, channel
  ledger_export:
    owner: accounting
    pin: revenue@1.0
    kind: export
    columns: [order_date, revenue, sales_tax]
    by_position: true
