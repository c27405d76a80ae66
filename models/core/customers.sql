-- Each customer's current profile.
MODEL (
  name shop.customers,
  kind FULL,
  grain customer_id,
  audits (unique_values(columns := (customer_id, email)), not_null(columns := (customer_id)))
);

SELECT
  customer_id,
  LOWER(email) AS email,
  COALESCE(country, 'unknown') AS country,
  signed_up_on
FROM shop.raw_customers
QUALIFY ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY updated_at DESC) = 1
