-- Gross margin per category and day.
MODEL (
  name dw.category_margins,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  category,
  SUM(net_amount)::DECIMAL(18, 2) AS sales,
  SUM(net_amount + shipping - cost)::DECIMAL(18, 2) AS margin
FROM dw.order_lines
WHERE status = 'completed' AND ds BETWEEN @start_date AND @end_date
GROUP BY ds, category
