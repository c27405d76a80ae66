-- Parcels; `delivered_at` is NULL for a lost one.
MODEL (
  name dw.stg_shipments,
  kind VIEW
);

SELECT
  order_id,
  UPPER(carrier) AS carrier,
  shipped_at,
  delivered_at
FROM raw.shipments
