-- How far visits get.
MODEL (
  name dw.funnel,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  COUNT(*) AS sessions,
  COUNT(*) FILTER (WHERE saw_cart) AS carts,
  COUNT(*) FILTER (WHERE saw_checkout) AS checkouts
FROM dw.sessions
WHERE ds BETWEEN @start_date AND @end_date
GROUP BY ds
