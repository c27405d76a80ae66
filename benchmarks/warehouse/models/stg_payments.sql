-- Payments that went through.
MODEL (
  name dw.stg_payments,
  kind VIEW
);

SELECT
  payment_id,
  order_id,
  method,
  (fee_cents * 0.01)::DECIMAL(18, 2) AS fee
FROM raw.payments
WHERE state = 'captured'
