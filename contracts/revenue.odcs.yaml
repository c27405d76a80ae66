apiVersion: v3.1.0
kind: DataContract
id: revenue
name: revenue
version: "1.0"
status: active
description:
  purpose: Takings per day. Finance closes the month from this table.
team:
  name: finance
schema:
  - name: revenue
    physicalName: shop.revenue
    properties:
      - name: order_date
        logicalType: date
        physicalType: DATE
        primaryKey: true
        required: true
      - name: revenue
        description: Paid orders, after discounts and before tax.
        logicalType: number
        physicalType: DECIMAL(12, 2)
        required: true
        logicalTypeOptions: {minimum: 0}
        customProperties:
          - {property: unit, value: USD}
      - name: sales_tax
        logicalType: number
        physicalType: DECIMAL(12, 2)
        logicalTypeOptions: {minimum: 0}
        customProperties:
          - {property: unit, value: USD}
