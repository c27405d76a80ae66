-- The dashboard's front page.
MODEL (
  name dw.kpis,
  kind VIEW
);

SELECT
  r.ds,
  r.orders,
  r.revenue,
  t.year_to_date,
  f.sessions,
  f.checkouts
FROM dw.revenue AS r
JOIN dw.revenue_trend AS t ON t.ds = r.ds
LEFT JOIN dw.funnel AS f ON f.ds = r.ds
