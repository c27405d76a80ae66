-- Visits per device, source and day.
MODEL (
  name dw.traffic,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  device,
  source,
  COUNT(*) AS sessions,
  COUNT(DISTINCT customer_id) AS known_visitors,
  COUNT(*) FILTER (WHERE pages = 1) AS bounces,
  SUM(seconds)::BIGINT AS seconds
FROM dw.sessions
WHERE ds BETWEEN @start_date AND @end_date
GROUP BY ds, device, source
