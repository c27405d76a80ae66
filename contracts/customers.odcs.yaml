apiVersion: v3.1.0
kind: DataContract
id: customers
name: customers
version: "1.0"
status: active
description:
  purpose: Each customer's current profile.
team:
  name: analytics
schema:
  - name: customers
    physicalName: shop.customers
    properties:
      - name: customer_id
        logicalType: integer
        physicalType: INT
        primaryKey: true
        required: true
      - name: email
        logicalType: string
        physicalType: TEXT
        unique: true
      - name: country
        description: A two-letter code, or `unknown`.
        logicalType: string
        physicalType: TEXT
        required: true
      - name: signed_up_on
        logicalType: date
        physicalType: DATE
