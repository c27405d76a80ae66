-- Load times per part of the site.
MODEL (
  name dw.page_speed,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  section,
  device,
  COUNT(*) AS views,
  SUM(load_ms)::BIGINT AS total_ms,
  QUANTILE_DISC(load_ms, 0.95)::INT AS p95_ms,
  SUM(seconds_on_page)::BIGINT AS seconds_on_page
FROM dw.page_views
WHERE ds BETWEEN @start_date AND @end_date
GROUP BY ds, section, device
