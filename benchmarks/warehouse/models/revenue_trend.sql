-- Running and weekly totals.
MODEL (
  name dw.revenue_trend,
  kind FULL
);

SELECT
  ds,
  SUM(revenue) OVER (ORDER BY ds)::DECIMAL(18, 2) AS year_to_date,
  SUM(revenue) OVER (ORDER BY ds ROWS BETWEEN 6 PRECEDING AND CURRENT ROW)::DECIMAL(18, 2) AS last_7_days
FROM dw.revenue
