-- Sales and gross margin per day and category, at list prices.
MODEL (
  name shop.category_margins,
  kind INCREMENTAL_BY_TIME_RANGE (time_column order_date, lookback 2),
  end '2024-01-30',
  owner finance,
  grain (order_date, category),
  audits (parts_within_whole(part := margin, whole := sales))
);

SELECT
  order_date,
  category,
  SUM(line_amount)::DECIMAL(12, 2) AS sales,
  SUM(line_amount - line_cost)::DECIMAL(12, 2) AS margin
FROM shop.order_lines
WHERE status = 'paid' AND order_date BETWEEN @start_date AND @end_date
GROUP BY order_date, category
