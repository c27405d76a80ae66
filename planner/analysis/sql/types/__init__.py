"""Column types: one spelling for each, and the types that each engine gives to expressions."""
