-- One row per page that a person saw.
MODEL (
  name dw.page_views,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds),
  audits (not_null(columns := (session_id)))
);

WITH human_events AS (
  SELECT event_id, session_id, customer_id, campaign_id, url, user_agent, load_ms, occurred_at, ds
  FROM dw.stg_events
  WHERE user_agent NOT LIKE '%bot%'
)
SELECT
  event_id,
  session_id,
  customer_id,
  campaign_id,
  SPLIT_PART(url, '/', 2)::TEXT AS section,
  CASE WHEN user_agent LIKE '%Mobile%' THEN 'mobile' ELSE 'desktop' END AS device,
  load_ms,
  occurred_at,
  ds
FROM human_events
WHERE ds BETWEEN @start_date AND @end_date
