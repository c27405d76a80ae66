-- Visits that each campaign brought.
MODEL (
  name dw.campaign_results,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  campaign_id,
  COUNT(*) AS sessions,
  COUNT(*) FILTER (WHERE saw_checkout) AS checkouts
FROM dw.sessions
WHERE campaign_id IS NOT NULL AND ds BETWEEN @start_date AND @end_date
GROUP BY ds, campaign_id
