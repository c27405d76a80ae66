-- A retailer's 2023, a little over getvariable('rows') rows in all.
-- Every value is a hash of its row's number, so the data does not depend on threads or on a seed.
CREATE TEMP MACRO draw(i, salt, n) AS (hash(i * 64 + salt) % n::UBIGINT)::INT;
CREATE TEMP MACRO pick(i, salt, choices) AS choices[1 + draw(i, salt, len(choices))];
CREATE TEMP MACRO share(percent) AS getvariable('rows')::BIGINT * percent // 100;
CREATE TEMP MACRO moment(i, n) AS TIMESTAMP '2023-01-01' + to_seconds(i * 365 * 86400 // n);

CREATE SCHEMA raw;

CREATE TABLE raw.customers AS
SELECT
  i::INT AS customer_id,
  'customer' || i || pick(i, 1, ['@example.com', '@example.org', '@example.net']) AS email,
  pick(i, 2, ['US', 'US', 'US', 'CA', 'GB', 'DE', 'FR', NULL]) AS country,
  DATE '2021-01-01' + draw(i, 3, 730) AS signed_up_on
FROM range(share(2)) AS t(i);

CREATE TABLE raw.products AS
SELECT
  i::INT AS product_id,
  pick(i, 4, ['garden', 'kitchen', 'toys', 'books', 'sports', 'office', 'pets', 'tools']) AS category,
  'product ' || i AS name,
  'brand ' || draw(i, 5, 120) AS brand,
  200 + draw(i, 6, 4000) AS unit_cost_cents
FROM range(2000) AS t(i);

CREATE TABLE raw.stores AS
SELECT
  i::INT AS store_id,
  pick(i, 7, ['north', 'south', 'east', 'west', 'central']) AS region,
  5 + draw(i, 8, 6) AS tax_percent
FROM range(150) AS t(i);

CREATE TABLE raw.campaigns AS
SELECT i::INT AS campaign_id, pick(i, 9, ['search', 'social', 'email', 'affiliate']) AS medium
FROM range(60) AS t(i);

CREATE TABLE raw.exchange_rates AS
SELECT
  DATE '2022-12-31' + i::INT AS ds,
  currency,
  (base + IF(currency = 'USD', 0, draw(i, 10, 400) * 0.0001))::DECIMAL(6, 4) AS rate
FROM range(367) AS t(i), (VALUES ('USD', 1.00), ('EUR', 1.06), ('GBP', 1.22), ('CAD', 0.72)) AS c(currency, base);

CREATE TABLE raw.orders AS
SELECT
  i AS order_id,
  IF(draw(i, 11, 10) = 0, NULL, draw(i, 12, share(2))) AS customer_id,
  draw(i, 13, 150) AS store_id,
  CASE draw(i, 14, 25) WHEN 0 THEN 'CANCELLED' WHEN 1 THEN 'REFUNDED' ELSE 'COMPLETED' END AS status,
  pick(i, 15, ['USD', 'USD', 'USD', 'EUR', 'GBP', 'CAD']) AS currency,
  draw(i, 16, 500) = 0 AS is_test,
  pick(i, 41, [0, 0, 499, 799, 1499]) AS shipping_cents,
  moment(i, share(10)) AS ordered_at
FROM range(share(10)) AS t(i);

-- One to five lines an order. Squaring the draw makes some products sell far better than others.
CREATE TABLE raw.order_lines AS
SELECT
  i // 5 AS order_id,
  (i % 5 + 1)::INT AS line_number,
  (draw(i, 18, 2000) ** 2)::INT // 2000 AS product_id,
  1 + draw(i, 19, 4) AS quantity,
  500 + draw(i, 20, 9000) AS unit_price_cents,
  pick(i, 21, [NULL, NULL, NULL, NULL, 5, 10, 20, 40]) AS discount_percent
FROM range(share(50)) AS t(i)
WHERE i % 5 <= draw(i // 5, 17, 5);

CREATE TABLE raw.payments AS
SELECT
  i AS payment_id,
  i * 10 // 11 AS order_id,
  pick(i, 22, ['card', 'card', 'card', 'wallet', 'transfer', 'voucher']) AS method,
  IF(draw(i, 23, 15) = 0, 'declined', 'captured') AS state,
  20 + draw(i, 24, 300) AS fee_cents
FROM range(share(11)) AS t(i);

CREATE TABLE raw.shipments AS
SELECT
  order_id,
  pick(order_id, 25, ['post', 'courier', 'freight', 'locker']) AS carrier,
  ordered_at + to_hours(2 + draw(order_id, 26, 46)) AS shipped_at,
  IF(draw(order_id, 27, 200) = 0, NULL, shipped_at + to_hours(12 + draw(order_id, 28, 96))) AS delivered_at
FROM raw.orders
WHERE status <> 'CANCELLED';

-- Visits of one to eight pages. A load test ran against the site on three days of June.
CREATE TABLE raw.events AS
WITH clicks AS (
  SELECT i, i // 8 AS visit, moment(visit, share(10)) + to_seconds(i % 8 * 40 + draw(i, 30, 40)) AS occurred_at
  FROM range(share(80)) AS t(i)
  WHERE i % 8 <= draw(i // 8, 29, 8)
)
SELECT
  i AS event_id,
  visit AS session_id,
  IF(draw(visit, 31, 3) = 0, draw(visit, 32, share(2)), NULL) AS customer_id,
  IF(draw(visit, 33, 4) = 0, draw(visit, 34, 60), NULL) AS campaign_id,
  pick(i, 35, ['/home/', '/search/', '/product/', '/product/', '/product/', '/cart/', '/checkout/'])
    || draw(i, 36, 2000) AS url,
  CASE
    WHEN occurred_at::DATE BETWEEN '2023-06-12' AND '2023-06-14' AND draw(visit, 37, 5) = 0 THEN 'loadtest/2.1'
    WHEN draw(visit, 38, 20) = 0 THEN 'crawlbot/1.0'
    ELSE pick(visit, 39, ['Browser/120 (Mobile)', 'Browser/119 (Mobile)', 'Browser/120 (Desktop)'])
  END AS user_agent,
  pick(visit, 42, [NULL, NULL, 'https://search.example/?q=', 'https://social.example/p/', 'https://mail.example/m/'])
    || draw(visit, 43, 5000) AS referrer,
  pick(visit, 44, ['US', 'US', 'US', 'CA', 'GB', 'DE', 'FR']) AS country,
  80 + draw(i, 40, 2500) AS load_ms,
  occurred_at
FROM clicks;
