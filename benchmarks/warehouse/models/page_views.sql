-- One row per page that a person saw.
MODEL (
  name dw.page_views,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds),
  audits (not_null(columns := (session_id)))
);

WITH human_events AS (
  SELECT
    event_id, session_id, customer_id, campaign_id, url, user_agent, referrer, country, load_ms,
    occurred_at, ds
  FROM dw.stg_events
  WHERE user_agent NOT LIKE '%bot%'
)
SELECT
  event_id,
  session_id,
  customer_id,
  campaign_id,
  url,
  SPLIT_PART(url, '/', 2)::TEXT AS section,
  COALESCE(REGEXP_EXTRACT(referrer, '^https?://([^/]+)', 1), 'direct')::TEXT AS source,
  country,
  CASE WHEN user_agent LIKE '%Mobile%' THEN 'mobile' ELSE 'desktop' END AS device,
  ROW_NUMBER() OVER (PARTITION BY session_id, ds ORDER BY occurred_at, event_id)::INT AS view_number,
  DATE_DIFF(
    'second', occurred_at, LEAD(occurred_at) OVER (PARTITION BY session_id, ds ORDER BY occurred_at, event_id)
  )::INT AS seconds_on_page,
  load_ms,
  occurred_at,
  ds
FROM human_events
WHERE ds BETWEEN @start_date AND @end_date
