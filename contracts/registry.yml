# What readers outside the project may rely on: see docs/contracts.md.
customers:
  current: "1.0"
  path: contracts/customers.odcs.yaml
orders:
  current: "1.0"
  path: contracts/orders.odcs.yaml
revenue:
  current: "1.0"
  path: contracts/revenue.odcs.yaml
