"""The normal form of a query: terms for its expressions, and relations for its rows."""
