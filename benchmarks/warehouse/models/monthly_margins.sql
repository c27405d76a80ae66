-- Gross margin per category and month.
MODEL (
  name dw.monthly_margins,
  kind FULL
);

SELECT
  DATE_TRUNC('month', ds)::DATE AS month,
  category,
  SUM(sales)::DECIMAL(18, 2) AS sales,
  SUM(margin)::DECIMAL(18, 2) AS margin
FROM dw.category_margins
GROUP BY 1, 2
