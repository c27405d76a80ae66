apiVersion: v3.1.0
kind: DataContract
id: orders
name: orders
version: "1.0"
status: active
description:
  purpose: One row per order, whatever became of it. Most reports start here.
team:
  name: analytics
schema:
  - name: orders
    physicalName: shop.orders
    properties:
      - name: order_id
        logicalType: integer
        physicalType: INT
        primaryKey: true
        required: true
      - name: customer_id
        description: NULL for a guest checkout.
        logicalType: integer
        physicalType: INT
        relationships:
          - to: customers.customer_id
      - name: status
        logicalType: string
        physicalType: TEXT
        required: true
        quality:
          - metric: invalidValues
            arguments:
              validValues: [paid, cancelled, refunded]
            mustBe: 0
      - name: channel
        logicalType: string
        physicalType: TEXT
      - name: coupon
        logicalType: string
        physicalType: TEXT
      - name: items
        logicalType: integer
        physicalType: INT
      - name: amount
        description: Dollars, after discounts and before tax.
        logicalType: number
        physicalType: DECIMAL(12, 2)
        required: true
        logicalTypeOptions: {minimum: 0}
        customProperties:
          - {property: unit, value: USD}
      - name: ordered_at
        logicalType: timestamp
        physicalType: TIMESTAMP
      - name: order_date
        logicalType: date
        physicalType: DATE
        required: true
