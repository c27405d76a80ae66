-- Each category's five best sellers of the day.
MODEL (
  name dw.top_products,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ds)
);

SELECT
  ds,
  category,
  product_id,
  sales,
  ROW_NUMBER() OVER (PARTITION BY ds, category ORDER BY sales DESC, product_id)::INT AS place
FROM dw.product_sales
WHERE ds BETWEEN @start_date AND @end_date
QUALIFY place <= 5
