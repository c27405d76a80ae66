# The example's release gates. They run before each promotion to production: see docs/compare.md.
gates:
  models:
    shop.orders:
      no_key_lost: true
      row_count: 1%
    shop.revenue:
      totals: {revenue: 2%}
  queries:
    orders_by_channel: SELECT channel, SUM(orders) AS orders FROM shop.order_counts GROUP BY channel
