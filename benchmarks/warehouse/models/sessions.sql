-- One row per visit and day.
MODEL (
  name dw.sessions,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

WITH visits AS (
  SELECT
    session_id,
    ds,
    MAX(customer_id) AS customer_id,
    MAX(campaign_id) AS campaign_id,
    MIN(device) AS device,
    MIN(source) AS source,
    MIN(country) AS country,
    ARG_MIN(url, view_number) AS landing_page,
    ARG_MAX(url, view_number) AS exit_page,
    COUNT(*) AS pages,
    COUNT(*) FILTER (WHERE section = 'cart') AS cart_views,
    COUNT(*) FILTER (WHERE section = 'checkout') AS checkout_views,
    DATE_DIFF('second', MIN(occurred_at), MAX(occurred_at)) AS seconds
  FROM dw.page_views
  WHERE ds BETWEEN @start_date AND @end_date
  GROUP BY session_id, ds
)
SELECT
  v.session_id,
  v.customer_id,
  v.campaign_id,
  v.device,
  v.source,
  v.country,
  v.landing_page::TEXT AS landing_page,
  v.exit_page::TEXT AS exit_page,
  v.pages::INT AS pages,
  v.cart_views > 0 AS saw_cart,
  v.checkout_views > 0 AS saw_checkout,
  v.seconds::INT AS seconds,
  v.ds
FROM visits AS v
