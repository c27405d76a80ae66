-- Takings per day. Finance closes the month from this table.
MODEL (
  name shop.revenue,
  kind INCREMENTAL_BY_TIME_RANGE (time_column order_date, lookback 2),
  end '2024-01-30',
  owner finance,
  grain order_date,
  audits (unique_values(columns := (order_date)), not_negative(column := revenue))
);

SELECT
  order_date,
  SUM(amount)::DECIMAL(12, 2) AS revenue, -- Dollars.
  (SUM(amount) * @sales_tax_rate)::DECIMAL(12, 2) AS sales_tax
FROM shop.orders
WHERE status = 'paid' AND order_date BETWEEN @start_date AND @end_date
GROUP BY order_date
