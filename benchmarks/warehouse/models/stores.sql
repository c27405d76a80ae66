-- Shops, with their rate of sales tax.
MODEL (
  name dw.stores,
  kind FULL
);

SELECT
  store_id,
  region,
  (tax_percent * 0.01)::DECIMAL(4, 2) AS tax_rate
FROM raw.stores
