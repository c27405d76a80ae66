-- The dashboard's front page. A day without orders shows as zero and not as a gap.
MODEL (
  name shop.daily_summary,
  kind VIEW,
  grain order_date
);

WITH calendar AS (
  SELECT day::DATE AS order_date
  FROM GENERATE_SERIES(DATE '2024-01-01', DATE '2024-01-30', INTERVAL 1 DAY) AS days(day)
), counts AS (
  SELECT order_date, SUM(orders) AS orders
  FROM shop.order_counts
  GROUP BY order_date
)
SELECT
  c.order_date,
  COALESCE(n.orders, 0)::INT AS orders,
  COALESCE(r.revenue, 0)::DECIMAL(12, 2) AS revenue,
  SUM(COALESCE(r.revenue, 0)) OVER (ORDER BY c.order_date)::DECIMAL(12, 2) AS revenue_to_date
FROM calendar AS c
LEFT JOIN counts AS n ON n.order_date = c.order_date
LEFT JOIN shop.revenue AS r ON r.order_date = c.order_date
