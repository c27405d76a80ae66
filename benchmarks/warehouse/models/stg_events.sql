-- The click stream.
MODEL (
  name dw.stg_events,
  kind VIEW
);

SELECT
  event_id,
  session_id,
  customer_id,
  campaign_id,
  url,
  user_agent,
  referrer,
  country,
  load_ms,
  occurred_at,
  occurred_at::DATE AS ds
FROM raw.events
