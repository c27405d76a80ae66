-- The account service's export: a new row each time a customer edits their profile.
MODEL (
  name shop.raw_customers,
  kind SEED (path '$root/seeds/customers.csv'),
  columns (customer_id INT, email TEXT, country TEXT, signed_up_on DATE, updated_at TIMESTAMP)
);
