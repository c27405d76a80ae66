"""Turns sqlglot's syntax tree into terms and relations, clause by clause."""
