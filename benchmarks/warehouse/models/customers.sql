-- One row per account.
MODEL (
  name dw.customers,
  kind FULL,
  audits (unique_values(columns := (customer_id)))
);

SELECT
  customer_id,
  SPLIT_PART(email, '@', 2)::TEXT AS email_domain,
  COALESCE(country, 'unknown') AS country,
  DATE_TRUNC('month', signed_up_on)::DATE AS cohort
FROM raw.customers
